"""The QUIC core actor, its sockets, and the handles that other actors hold."""

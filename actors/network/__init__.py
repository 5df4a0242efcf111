"""QUIC, the links that run over it, and the mesh that chooses them."""

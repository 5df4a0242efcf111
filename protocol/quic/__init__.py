"""A subset of QUIC (RFC 9000, 9001, 9002 and 9221) with no I/O. docs/protocol.md has its scope.

`handle_*` methods are input and `poll_*` methods are output. Time comes in as an argument, so the
same inputs give the same outputs, apart from the randomness inside TLS.
"""

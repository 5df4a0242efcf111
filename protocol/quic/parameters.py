"""The transport parameters (RFC 9000 §18.2). Both ends use these: the ALPN id stands for them."""

IDLE_TIMEOUT = 12.0  # so a crashed neighbour is noticed within 15 s
MAX_ACK_DELAY = 0.025  # the RFC's default
ACK_DELAY_UNIT = 8e-6  # the default exponent, 3
STREAM_WINDOW = 4 << 20  # fills 40 MiB/s at 100 ms
CONNECTION_WINDOW = 32 << 20  # several stalled transfers still leave room for chat
MAX_STREAMS = 128  # bidirectional; there are no unidirectional ones
MAX_DATAGRAM = 1100  # fits the smallest packet beside an acknowledgement
MAX_DATAGRAM_FRAME = MAX_DATAGRAM + 3  # RFC 9221 counts the frame's type and length too

"""Variable-length integers (RFC 9000 §16) and transport errors (§20)."""

from enum import IntEnum
from struct import Struct

VARINT_MAX = 2**62 - 1
_LONGER = frozendict(
    {  # by a varint's first two bits
        1: (Struct("!H").unpack_from, 2, 2**14 - 1),
        2: (Struct("!I").unpack_from, 4, 2**30 - 1),
        3: (Struct("!Q").unpack_from, 8, VARINT_MAX),
    }
)


class Code(IntEnum):
    NO_ERROR = 0x00
    FLOW_CONTROL_ERROR = 0x03
    STREAM_LIMIT_ERROR = 0x04
    STREAM_STATE_ERROR = 0x05
    FINAL_SIZE_ERROR = 0x06
    FRAME_ENCODING_ERROR = 0x07
    PROTOCOL_VIOLATION = 0x0A
    APPLICATION_ERROR = 0x0C
    CRYPTO_BUFFER_EXCEEDED = 0x0D
    HANDSHAKE_FAILURE = 0x128  # CRYPTO_ERROR with the TLS alert of that name


class Violation(Exception):
    """The peer broke the protocol. The connection closes with this code."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(reason)
        self.code = code


def varint(value: int) -> bytes:
    if value < 0x40:
        return value.to_bytes()
    if value < 0x4000:
        return (value | 0x4000).to_bytes(2)
    if value < 0x4000_0000:
        return (value | 0x8000_0000).to_bytes(4)
    return (value | 0xC000_0000_0000_0000).to_bytes(8)


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the value and the offset after it. Raises IndexError if `data` ends first."""
    first = data[at]
    if first < 0x40:
        return first, at + 1
    unpack, size, mask = _LONGER[first >> 6]
    if at + size > len(data):
        raise IndexError
    return unpack(data, at)[0] & mask, at + size


def read_bytes(data: bytes, at: int, size: int) -> tuple[bytes, int]:
    end = at + size
    if end > len(data):
        raise IndexError
    return data[at:end], end


def read_sized(data: bytes, at: int) -> tuple[bytes, int]:
    size, at = read_varint(data, at)
    return read_bytes(data, at, size)

"""Packet headers (RFC 9000 §17): what can be read and written without keys."""

from enum import IntEnum

from attrs import define

from gossip.protocol.quic.wire import read_bytes, read_sized, read_varint, varint

VERSION = (1).to_bytes(4)
ID_SIZE = 8  # of the connection ids we choose
NUMBER_SIZE = 4  # always the longest form, so the protection sample starts with the payload
TAG_SIZE = 16
MIN_DATAGRAM = 1200


class Level(IntEnum):
    INITIAL = 0
    HANDSHAKE = 1
    APPLICATION = 2


_LONG_TYPES = frozendict({0: Level.INITIAL, 2: Level.HANDSHAKE})


@define
class Packet:
    """A packet that is still protected."""

    level: Level
    destination: bytes
    source: bytes
    token: bytes
    data: bytes
    number_at: int


def split_datagram(datagram: bytes) -> list[Packet]:
    """The packets coalesced in a datagram, up to the first that is unreadable."""
    packets = []
    while datagram:
        if datagram[0] < 0x80:
            cid = datagram[1 : 1 + ID_SIZE]
            packets.append(Packet(Level.APPLICATION, cid, b"", b"", datagram, 1 + ID_SIZE))
            break
        try:
            packet = _long(datagram)
        except IndexError, KeyError:
            break
        packets.append(packet)
        datagram = datagram[len(packet.data) :]
    return packets


def _long(data: bytes) -> Packet:
    level = _LONG_TYPES[(data[0] >> 4) & 3]
    destination, at = read_bytes(data, 6, data[5])
    source, at = read_bytes(data, at + 1, data[at])
    if data[1:5] != VERSION or max(len(destination), len(source)) > 20:
        raise KeyError
    token, at = read_sized(data, at) if level is Level.INITIAL else (b"", at)
    length, at = read_varint(data, at)
    return Packet(level, destination, source, token, read_bytes(data, 0, at + length)[0], at)


def long_header(level: Level, destination: bytes, source: bytes, token: bytes, size: int) -> bytes:
    """Everything before the packet number, for a payload of `size` bytes."""
    initial = level is Level.INITIAL
    return b"".join((
        b"\xc3" if initial else b"\xe3",
        VERSION,
        len(destination).to_bytes(),
        destination,
        len(source).to_bytes(),
        source,
        varint(len(token)) + token if initial else b"",
        (0x4000 | (NUMBER_SIZE + size + TAG_SIZE)).to_bytes(2),
    ))  # fmt: skip


def short_header(destination: bytes, key_phase: int) -> bytes:
    return (b"\x47" if key_phase else b"\x43") + destination


def expand_number(truncated: int, bits: int, expected: int) -> int:
    """Recover a packet number from its low bits (RFC 9000 appendix A.3)."""
    window = 1 << bits
    candidate = (expected & -window) | truncated
    if candidate <= expected - (window >> 1):
        return candidate + window
    if candidate > expected + (window >> 1) and candidate >= window:
        return candidate - window
    return candidate

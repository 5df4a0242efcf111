"""Frames (RFC 9000 §19, RFC 9221) and their encoding.

Frames are treated as immutable but are not frozen, which would triple the cost of making one.
"""

from attrs import define

from gossip.protocol.quic.wire import (
    VARINT_MAX,
    Code,
    Violation,
    read_bytes,
    read_sized,
    read_varint,
    varint,
)

STREAM_OVERHEAD = 1 + 8 + 8 + 4  # type, id, offset and length at their longest


@define
class Ping:
    def encode(self) -> bytes:
        return b"\x01"


@define
class Ack:
    ranges: list[tuple[int, int]]  # inclusive (low, high), ascending
    delay: int  # in units of 8 µs

    def encode(self) -> bytes:
        floor, high = self.ranges[-1]
        numbers = [high, self.delay, len(self.ranges) - 1, high - floor]
        for low, high in reversed(self.ranges[:-1]):
            numbers += (floor - high - 2, high - low)
            floor = low
        return b"\x02" + b"".join(map(varint, numbers))


@define
class ResetStream:
    stream: int
    code: int
    final_size: int

    def encode(self) -> bytes:
        return b"\x04" + varint(self.stream) + varint(self.code) + varint(self.final_size)


@define
class StopSending:
    stream: int
    code: int

    def encode(self) -> bytes:
        return b"\x05" + varint(self.stream) + varint(self.code)


@define
class Crypto:
    offset: int
    data: bytes

    def encode(self) -> bytes:
        return b"\x06" + varint(self.offset) + varint(len(self.data)) + self.data


@define
class Stream:
    stream: int
    offset: int
    data: bytes
    fin: bool

    def encode(self) -> bytes:
        kind = b"\x0f" if self.fin else b"\x0e"
        size = varint(len(self.data))
        return b"".join((kind, varint(self.stream), varint(self.offset), size, self.data))


@define
class MaxData:
    limit: int

    def encode(self) -> bytes:
        return b"\x10" + varint(self.limit)


@define
class MaxStreamData:
    stream: int
    limit: int

    def encode(self) -> bytes:
        return b"\x11" + varint(self.stream) + varint(self.limit)


@define
class MaxStreams:
    limit: int

    def encode(self) -> bytes:
        return b"\x12" + varint(self.limit)


@define
class PathChallenge:
    data: bytes

    def encode(self) -> bytes:
        return b"\x1a" + self.data


@define
class PathResponse:
    data: bytes

    def encode(self) -> bytes:
        return b"\x1b" + self.data


@define
class Close:
    code: int
    reason: str
    by_application: bool

    def encode(self) -> bytes:
        reason = self.reason.encode()[:256]
        head = b"\x1d" + varint(self.code)
        if not self.by_application:
            head = b"\x1c" + varint(self.code) + b"\x00"
        return head + varint(len(reason)) + reason


@define
class HandshakeDone:
    def encode(self) -> bytes:
        return b"\x1e"


@define
class Datagram:
    data: bytes

    def encode(self) -> bytes:
        return b"\x31" + varint(len(self.data)) + self.data


Frame = (
    Ping
    | Ack
    | ResetStream
    | StopSending
    | Crypto
    | Stream
    | MaxData
    | MaxStreamData
    | MaxStreams
    | PathChallenge
    | PathResponse
    | Close
    | HandshakeDone
    | Datagram
)

# Frames made only of integers: their class and how many. Those this subset has no use for
# (unidirectional limits, the BLOCKED family, RETIRE_CONNECTION_ID) count as a Ping.
_NUMERIC: dict[int, tuple[type[Frame] | None, int]] = {
    0x01: (Ping, 0),
    0x04: (ResetStream, 3),
    0x05: (StopSending, 2),
    0x10: (MaxData, 1),
    0x11: (MaxStreamData, 2),
    0x12: (MaxStreams, 1),
    0x13: (None, 1),
    0x14: (None, 1),
    0x15: (None, 2),
    0x16: (None, 1),
    0x17: (None, 1),
    0x19: (None, 1),
    0x1E: (HandshakeDone, 0),
}


def parse_frames(payload: bytes) -> list[Frame]:
    frames: list[Frame] = []
    at, end = 0, len(payload)
    try:
        while at < end:
            kind = payload[at]
            if kind == 0:
                at = end - len(payload[at:].lstrip(b"\0"))
                continue
            frame, at = (_stream if 0x08 <= kind <= 0x0F else _other)(kind, payload, at + 1)
            frames.append(frame)
    except IndexError:
        raise Violation(Code.FRAME_ENCODING_ERROR, "truncated frame") from None
    return frames


def _stream(kind: int, payload: bytes, at: int) -> tuple[Frame, int]:
    stream, at = read_varint(payload, at)
    offset, at = read_varint(payload, at) if kind & 0x04 else (0, at)
    data, at = read_sized(payload, at) if kind & 0x02 else (payload[at:], len(payload))
    if offset + len(data) > VARINT_MAX:
        raise Violation(Code.FRAME_ENCODING_ERROR, "stream offset too large")
    return Stream(stream, offset, data, bool(kind & 0x01)), at


def _other(kind: int, payload: bytes, at: int) -> tuple[Frame, int]:
    if kind in _NUMERIC:
        make, count = _NUMERIC[kind]
        numbers, at = _numbers(payload, at, count)
        return make(*numbers) if make else Ping(), at  # type: ignore[arg-type]
    match kind:
        case 0x02 | 0x03:
            return _ack(kind, payload, at)
        case 0x06:
            offset, at = read_varint(payload, at)
            data, at = read_sized(payload, at)
            return Crypto(offset, data), at
        case 0x07:  # NEW_TOKEN
            return Ping(), read_sized(payload, at)[1]
        case 0x18:  # NEW_CONNECTION_ID
            _, at = _numbers(payload, at, 2)
            return Ping(), read_bytes(payload, at + 1, payload[at] + 16)[1]
        case 0x1A | 0x1B:
            data, at = read_bytes(payload, at, 8)
            return PathChallenge(data) if kind == 0x1A else PathResponse(data), at
        case 0x1C | 0x1D:
            numbers, at = _numbers(payload, at, 2 if kind == 0x1C else 1)
            reason, at = read_sized(payload, at)
            return Close(numbers[0], reason.decode(errors="replace"), kind == 0x1D), at
        case 0x30:
            return Datagram(payload[at:]), len(payload)
        case 0x31:
            data, at = read_sized(payload, at)
            return Datagram(data), at
    raise Violation(Code.FRAME_ENCODING_ERROR, f"unknown frame type {kind:#x}")


def _ack(kind: int, payload: bytes, at: int) -> tuple[Frame, int]:
    (high, delay, count, length), at = _numbers(payload, at, 4)
    ranges = [(high - length, high)]
    for _ in range(count):
        (gap, length), at = _numbers(payload, at, 2)
        high = ranges[-1][0] - gap - 2
        ranges.append((high - length, high))
    if ranges[-1][0] < 0:
        raise Violation(Code.FRAME_ENCODING_ERROR, "negative packet number")
    if kind == 0x03:
        _, at = _numbers(payload, at, 3)  # ECN counts
    return Ack(ranges[::-1], delay), at


def _numbers(payload: bytes, at: int, count: int) -> tuple[list[int], int]:
    numbers = []
    for _ in range(count):
        number, at = read_varint(payload, at)
        numbers.append(number)
    return numbers, at

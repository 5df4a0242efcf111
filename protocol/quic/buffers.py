"""The two halves of an ordered byte stream, shared by CRYPTO and STREAM frames."""

import heapq
from collections import deque

from gossip.protocol.quic.wire import Code, Violation

_MAX_FRAGMENTS = 16384  # four times a full window of small packets


class SendBuffer:
    """Bytes waiting to be sent. Once sent they live in their frame, and return here if lost."""

    def __init__(self) -> None:
        self._chunks: deque[memoryview] = deque()
        self.lost: deque[tuple[int, bytes]] = deque()
        self.offset = 0  # of the next new byte
        self.unsent = 0

    def write(self, data: bytes) -> None:
        if data:
            self._chunks.append(memoryview(data))
            self.unsent += len(data)

    def take(self, size: int, limit: int, credit: int) -> list[tuple[int, bytes]]:
        """At most `limit` pieces of up to `size` bytes: lost ones, then new within `credit`."""
        pieces: list[tuple[int, bytes]] = []
        while self.lost and len(pieces) < limit:
            offset, data = self.lost.popleft()
            if len(data) > size:
                self.lost.appendleft((offset + size, data[size:]))
            pieces.append((offset, data[:size]))
        total = left = min(size * (limit - len(pieces)), credit, self.unsent)
        parts = []
        while left:
            chunk = self._chunks.popleft()
            if len(chunk) > left:
                self._chunks.appendleft(chunk[left:])
            parts.append(part := chunk[:left])
            left -= len(part)
        fresh, start = b"".join(parts), self.offset
        self.offset += total
        self.unsent -= total
        return pieces + [(start + at, fresh[at : at + size]) for at in range(0, total, size)]

    def clear(self) -> None:
        self._chunks.clear()
        self.lost.clear()
        self.unsent = 0


class ReceiveBuffer:
    """Puts fragments back in order."""

    def __init__(self, window: int) -> None:
        self._early: list[tuple[int, bytes]] = []  # a heap
        self._early_size = 0
        self._max_early = 4 * window  # retransmissions may overlap, but not without end
        self._ready: list[bytes] = []
        self.offset = 0  # of the first missing byte

    def add(self, offset: int, data: bytes) -> None:
        if offset > self.offset:
            heapq.heappush(self._early, (offset, data))
            self._early_size += len(data)
            if len(self._early) > _MAX_FRAGMENTS or self._early_size > self._max_early:
                raise Violation(Code.PROTOCOL_VIOLATION, "too many stream fragments")
            return
        while True:
            if fresh := data[self.offset - offset :]:
                self._ready.append(fresh)
                self.offset += len(fresh)
            if not self._early or self._early[0][0] > self.offset:
                return
            offset, data = heapq.heappop(self._early)
            self._early_size -= len(data)

    def read(self) -> bytes:
        data = b"".join(self._ready)
        self._ready.clear()
        return data

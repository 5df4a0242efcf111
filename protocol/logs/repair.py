"""Logs that are behind: when to ask another neighbour, and when to believe that a part is gone."""

import heapq
import math
from collections.abc import Collection, Iterator

from gossip.protocol.logs.log import LogId, Position

PATIENCE = 0.5  # how long a source may lag; a guess, above most paths' round trip
_LONGEST = 8.0
_WITNESSES = 3
_DOUBT_TIME = 10.0  # for a neighbour that claims to have more to prove it


class Watches:
    def __init__(self) -> None:
        self._watched: dict[LogId, tuple[Position, int]] = {}  # from where, and the stalls there
        self._queue: list[tuple[float, LogId]] = []

    def watch(self, log: LogId, head: Position, now: float, stalls: int = 0) -> None:
        if log not in self._watched:
            self._watched[log] = head, stalls
            heapq.heappush(self._queue, (now + min(PATIENCE * max(stalls, 1), _LONGEST), log))

    def poll_due(self, now: float) -> Iterator[tuple[LogId, Position, int]]:
        while self._queue and self._queue[0][0] <= now:
            log = heapq.heappop(self._queue)[1]
            yield log, *self._watched.pop(log)

    def poll_deadline(self) -> float:
        return self._queue[0][0] if self._queue else math.inf


class Doubts:
    """A gap cannot be undone, so one neighbour's short memory or wrong clock must not cause it."""

    def __init__(self) -> None:
        self._doubts: dict[LogId, tuple[float, set[bytes]]] = {}  # since when, and who says so

    def hear(self, log: LogId, node: bytes, ahead: Collection[bytes], now: float) -> bytes | None:
        """`node` says that a part is gone. Returns whom to ask next, or None to believe it."""
        since, witnesses = self._doubts.setdefault(log, (now, set()))
        witnesses.add(node)
        others = [other for other in ahead if other not in witnesses]
        if len(witnesses) >= _WITNESSES or now >= since + (_DOUBT_TIME if others else PATIENCE):
            return None
        return others[0] if others else node

    def settle(self, log: LogId) -> None:
        self._doubts.pop(log, None)

"""What each peer may still spend of a worker today. It is in a file, so a restart forgives nothing.

What a reply costs is known only once it is paid for, so the last one may pass the cap. That must
not happen in every slot. So each turn leaves a reserve for each other turn of its peer's, and near
the cap they run one at a time.
"""

import json
from collections import Counter
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path

from attrs import define, field

from gossip.actors import files
from gossip.protocol import codec
from gossip.protocol.errors import Malformed
from gossip.protocol.work.budget import Budget, Metering
from gossip.protocol.work.usage import NOTHING, TokenUsage, total

RESERVE = TokenUsage(input=1_000_000, dollars=5.0)  # about a reply that fills the largest context


@define
class _Day:
    date: str = ""
    spent: dict[str, TokenUsage] = field(factory=dict)  # by fingerprint


class DailyCap:
    def __init__(self, home: Path, worker: str, cap: Budget, live: Metering) -> None:
        """`live` is what the worker tells with each reply."""
        self._path, self._cap = home / "spending" / f"{worker}.json", cap
        # A turn that tells only at its end could spend any reserve.
        self._is_live = live is Metering.COST or (live is Metering.TOKENS and cap.cost is None)
        self._running: Counter[str] = Counter()  # turns, by peer
        self._unsaved: _Day | None = None  # while the disk takes no writes

    def width(self, slots: int) -> int:
        """How many of these slots a peer that has spent nothing may fill."""
        return sum(self._has_room(self._cap, running) for running in range(slots))

    def begin(self, peer: str) -> bool:
        """Says whether the turn may begin now. If so, it counts as running until `end`."""
        has_room = self._has_room(self.left(peer), self._running[peer])
        self._running[peer] += has_room
        return has_room

    def end(self, peer: str) -> None:
        self._running[peer] -= 1

    def left(self, peer: str) -> Budget:
        if self._cap == Budget():
            return self._cap
        return self._cap.less(self._today().spent.get(peer, NOTHING))

    def left_for_a_turn(self, peer: str) -> Budget:
        return _beyond_reserves(self.left(peer), self._running[peer] - 1)

    def charge(self, peer: str, more: TokenUsage, instead_of: TokenUsage = NOTHING) -> None:
        if self._cap != Budget():
            day = self._today()
            day.spent[peer] = day.spent.get(peer, NOTHING) + more - instead_of
            self._unsaved = day
            with suppress(OSError):
                files.replace(self._path, [json.dumps(codec.plain(day)).encode()], 0o600)
                self._unsaved = None

    def charge_if_uncounted(self, peer: str, turn: TokenUsage) -> None:
        """Or a peer could spend without end, by canceling each turn before it says what it used."""
        if not turn.is_known or (turn.unpriced and self._cap.cost is not None):
            self.charge(peer, RESERVE)

    def _has_room(self, left: Budget, running: int) -> bool:
        if not running or self._cap == Budget():
            return True
        return self._is_live and not _beyond_reserves(left, running).is_spent

    def _today(self) -> _Day:
        day, today = self._unsaved or _Day(), date.today().isoformat()
        with suppress(OSError, ValueError, Malformed):
            day = self._unsaved or codec.parse(_Day, json.loads(self._path.read_bytes()))
        return day if day.date == today else _Day(today)


def _beyond_reserves(left: Budget, count: int) -> Budget:
    return left.less(total([RESERVE] * count))


def tomorrow() -> float:
    return datetime.combine(date.today() + timedelta(days=1), time()).timestamp()

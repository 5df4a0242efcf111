"""What each peer has spent of a worker today, in a file, so that a restart forgives nothing."""

import json
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path

from attrs import define, field

from gossip.actors import files
from gossip.protocol import codec
from gossip.protocol.errors import Malformed
from gossip.protocol.work.budget import Budget
from gossip.protocol.work.usage import NOTHING, TokenUsage


@define
class _Day:
    date: str = ""
    spent: dict[str, TokenUsage] = field(factory=dict)  # by fingerprint


class DailyCap:
    def __init__(self, home: Path, worker: str, cap: Budget) -> None:
        self._path, self._cap = home / "spending" / f"{worker}.json", cap
        self._unsaved: _Day | None = None  # while the disk takes no writes

    def left(self, peer: str) -> Budget:
        if self._cap == Budget():
            return self._cap
        return self._cap.less(self._today().spent.get(peer, NOTHING))

    def charge(self, peer: str, more: TokenUsage, instead_of: TokenUsage) -> None:
        if self._cap != Budget():
            day = self._today()
            day.spent[peer] = day.spent.get(peer, NOTHING) + more - instead_of
            self._unsaved = day
            with suppress(OSError):
                files.replace(self._path, [json.dumps(codec.plain(day)).encode()], 0o600)
                self._unsaved = None

    def _today(self) -> _Day:
        day, today = self._unsaved or _Day(), date.today().isoformat()
        with suppress(OSError, ValueError, Malformed):
            day = self._unsaved or codec.parse(_Day, json.loads(self._path.read_bytes()))
        return day if day.date == today else _Day(today)


def tomorrow() -> float:
    return datetime.combine(date.today() + timedelta(days=1), time()).timestamp()

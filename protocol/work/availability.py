"""Who could work, and who is there now. Times are on a clock that a laptop's sleep stops."""

import math
from collections.abc import Mapping

from attrs import frozen

from gossip.protocol.work.budget import Metering
from gossip.protocol.work.usage import Price, price_of

GRACE = 30.0  # out of reach for this long, a worker is away; after a sleep, links return sooner


@frozen
class Candidate:
    key: bytes
    name: str
    online: bool
    local: bool
    trusted: bool
    slots: int
    stopped: bool  # its worker or its session has ended
    recruitable: bool  # it works unattended, and is local or trusted
    headless: bool = True  # if not, it is somebody's own session, which the work would interrupt
    harness: str = ""
    model: str = ""
    metering: Metering = Metering.NOTHING

    def price_in(self, prices: Mapping[str, Price]) -> Price | None:
        return price_of(prices, self.harness, self.model)

    def is_priced(self, prices: Mapping[str, Price]) -> bool:
        return self.metering.given(self.price_in(prices)) is Metering.COST

    @property
    def may_supply_code(self) -> bool:
        """A git run's checks run what its workers wrote, so others must be named by the owner."""
        return self.local or self.trusted


class Availability:
    def __init__(self) -> None:
        self.candidates: dict[str, Candidate] = {}
        self.unresponsive: dict[str, str] = {}  # for a worker, the task that it has left unread
        self._away_at: dict[str, float] = {}  # for those who are not yet away

    def allow_grace(self, worker: str) -> None:
        self._away_at[worker] = math.inf

    def handle_survey(self, candidates: dict[str, Candidate], now: float) -> None:
        before, self._away_at, self.candidates = self._away_at, {}, candidates
        for worker, candidate in self.candidates.items():
            if candidate.online:
                self._away_at[worker] = math.inf
            elif before.get(worker, now) > now:
                self._away_at[worker] = min(before[worker], now + GRACE)

    def poll_deadline(self) -> float:
        """When to survey again, though nothing has happened."""
        return min(self._away_at.values(), default=math.inf)

    def is_present(self, worker: str) -> bool:
        stopped = self.candidates[worker].stopped
        return worker in self._away_at and worker not in self.unresponsive and not stopped

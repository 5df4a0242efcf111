"""Who could work, and who is there now. Times are on Trio's clock, which a sleep stops."""

import math

import trio
from attrs import frozen

from gossip.actors.features.peers import roster_view
from gossip.actors.scopes import Member
from gossip.actors.shift import SHIFT, Offer
from gossip.actors.store import logs, trust
from gossip.actors.store.database import Db
from gossip.protocol.trust import Standing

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
    recruitable: bool  # it works unattended, and is no stranger


async def survey(member: Member) -> dict[str, Candidate]:
    """The other members, by fingerprint."""
    node = member.node
    views = {key: view for key, view in (await roster_view(node)).items() if key != member.key}

    def look(db: Db) -> tuple[dict[bytes, Offer], dict[bytes, Standing | None]]:
        standings = {k: trust.standing(db, member.key, v["fingerprint"]) for k, v in views.items()}
        return logs.registers(db, node.row, SHIFT, Offer), standings

    offers, standings = await member.transact(look)
    found = {}
    for key, view in views.items():
        offer, local = offers.get(key, Offer()), key in node.members
        trusted = standings[key] is Standing.TRUSTED
        wakes = view["wake"] not in (None, "headless")
        unattended = not offer.temporary and (offer.slots > 0 or wakes)
        if standings[key] is not Standing.BLOCKED:
            found[view["fingerprint"]] = Candidate(
                key,
                view["name"],
                view["online"],
                local,
                trusted,
                slots=offer.slots or 1,
                stopped=not (offer.slots or wakes) and (key in offers or view["state"] == "gone"),
                recruitable=unattended and (local or trusted or not node.hash.terms.is_open),
            )
    return found


class Roll:
    def __init__(self) -> None:
        self.candidates: dict[str, Candidate] = {}
        self.deaf: dict[str, str] = {}  # for a worker, the task that it has left unread
        self._away_at: dict[str, float] = {}  # for those who are not yet away

    def allow_grace(self, worker: str) -> None:
        self._away_at[worker] = math.inf

    async def call(self, member: Member) -> None:
        self.candidates = await survey(member)
        now, before = trio.current_time(), self._away_at
        self._away_at = {}
        for worker, candidate in self.candidates.items():
            if candidate.online:
                self._away_at[worker] = math.inf
            elif before.get(worker, now) > now:
                self._away_at[worker] = min(before[worker], now + GRACE)

    def deadline(self) -> float:
        """When to call the roll again, though nothing has happened."""
        return min(self._away_at.values(), default=math.inf)

    def is_present(self, worker: str) -> bool:
        stopped = self.candidates[worker].stopped
        return worker in self._away_at and worker not in self.deaf and not stopped

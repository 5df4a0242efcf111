"""Keeping a gossip or a bridge listed in a directory."""

import math
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio

from gossip.actors.logs.roster import survey_roster
from gossip.actors.scopes.news import PresenceChanged, Registered
from gossip.actors.scopes.scopes import Home, Node, ScopedActor
from gossip.protocol.keys.hash import Terms
from gossip.protocol.keys.identity import Identity
from gossip.protocol.logs.entries import PROFILE
lazy from gossip.lookups.directory.listings import Listings
lazy from gossip.lookups.directory.nodes import visit
lazy from gossip.protocol.mesh.listings import GOSSIP, REFRESH, Listing, Notice

_SETTLE = 0.3  # changes within this time make one refresh
_FAREWELL = 0.05  # for a withdrawal to leave before its links close


@asynccontextmanager
async def advertise(
    home: Home, terms: Terms, describe: Callable[[], Listing | None]
) -> AsyncIterator[Callable[[], object]]:
    """Keep a listing in `terms.directory`. Yields a function to call when it has changed."""
    signer, changed = Identity("advertiser", os.urandom(32)), trio.lowlevel.ParkingLot()

    def post(listing: Listing | None) -> None:
        for node in nodes:
            node.address(Listings).nudge(Notice.sign(signer, node.gossip_id, listing, home.clock()))

    async def refresh() -> None:
        while True:
            post(posted := describe())
            with trio.move_on_after(REFRESH):
                await trio.sleep(_SETTLE)
                while describe() == posted:
                    await changed.park()

    async with visit(home, terms, ("loopback", *terms.lookups)) as nodes:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(refresh)
                yield changed.unpark_all
                nursery.cancel_scope.cancel()
        finally:
            post(None)
            with trio.CancelScope(shield=True):
                await trio.sleep(_FAREWELL)


class Advertiser(ScopedActor[Node, PresenceChanged | Registered]):
    """Every node of an advertised gossip lists it, so the listing outlives the creator."""

    name = "advertiser"
    hears = (PresenceChanged, Registered)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._listing: Listing | None = None
        self._changed: Callable[[], object] = lambda: None
        self._count_at = -math.inf

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return bool(scope.hash.terms.directory)

    async def start(self) -> None:
        self.nursery.start_soon(self._advertise)

    async def handle(self, message: PresenceChanged | Registered) -> None:
        if isinstance(message, PresenceChanged) or message.subject == PROFILE:
            self._count_at = min(self._count_at, trio.current_time() + _SETTLE / 3)

    def deadline(self) -> float:
        return self._count_at

    async def on_deadline(self) -> None:
        node, self._count_at = self.scope, math.inf
        online = sum(entry.online for entry in (await survey_roster(node)).values())
        listing = Listing(GOSSIP, node.name, str(node.hash), online, bool(node.hash.terms.password))
        self._listing = listing if node.members else None
        self._changed()

    async def _advertise(self) -> None:
        node = self.scope
        async with advertise(node.home, node.hash.terms, lambda: self._listing) as self._changed:
            await trio.sleep_forever()

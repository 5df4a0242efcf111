"""Directories: well-known gossips with no members, whose nodes only pass listings round.

A name has a separate directory on each lookup. So a machine that is on both the local network and
the DHT cannot carry a listing from the one to the other.
"""

import math
import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

import trio
from attrs import asdict, evolve

from gossip.actors.calls import Call, Json
from gossip.actors.features.peers import roster_view
from gossip.actors.mesh import Mesh
from gossip.actors.news import PresenceChanged, Registered
from gossip.actors.scopes import Feature, Home, Node, Resident
from gossip.actors.store.members import GossipRow
from gossip.lookups.listings import Listings, Read
from gossip.lookups.lookup import Lookup, reports
from gossip.protocol.cipher import digest
from gossip.protocol.entries import PROFILE
from gossip.protocol.errors import Malformed
from gossip.protocol.hash import SEED_SIZE, GossipHash, Terms
from gossip.protocol.identity import Identity
from gossip.protocol.listings import GOSSIP, REFRESH, Listing, Notice
from gossip.protocol.secret import Secret

_LISTEN = frozendict(
    {"loopback": 1.0, "mdns": 2.0, "relay": 3.0, "dht": 8.0}
)  # seconds to hear everyone
_SETTLE = 0.3  # changes within this time make one refresh
_FAREWELL = 0.05  # for a withdrawal to leave before its links close


class Directory(Node):
    def __init__(self, home: Home, hash: GossipHash, lookup: str) -> None:
        # One relay goes by several addresses, so they are no part of the secret.
        secret = Secret.of(evolve(hash, terms=evolve(hash.terms, relays=())))
        row = -(1 << 32) - int.from_bytes(secret.gossip_id[:6])  # no stored gossip's
        residents: list[type[Resident[Any, Any]]] = [Mesh, Listings]
        for feature in home.features:
            residents += [r for r in feature.node if issubclass(r, Lookup) and r.name == lookup]
        super().__init__(home, GossipRow(row, hash, secret, os.urandom(32)), residents)
        self.users = 0


@asynccontextmanager
async def visit(home: Home, terms: Terms, lookups: Iterable[str]) -> AsyncIterator[list[Directory]]:
    """Be in `terms.directory` on these lookups. Callers share its nodes."""
    nodes = [_enter(home, terms, lookup) for lookup in lookups]
    try:
        yield nodes
    finally:
        with trio.CancelScope(shield=True):
            for node in nodes:
                node.users -= 1
                if not node.users:
                    del home.directories[bytes(node.hash)]
                    await home.gossips.remove(node.child)


def _enter(home: Home, terms: Terms, lookup: str) -> Directory:
    lookups = () if lookup == "loopback" else (lookup,)
    own = Terms(terms.directory, lookups, terms.relays if lookup == "relay" else (), topic=True)
    hash = GossipHash(digest(b"directory", SEED_SIZE), own)
    node = home.directories.get(bytes(hash))
    if not isinstance(node, Directory):
        node = home.directories[bytes(hash)] = Directory(home, hash, lookup)
        home.gossips.add(node.child)
    node.users += 1
    return node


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


class Advertiser(Resident[Node, PresenceChanged | Registered]):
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
        return bool(scope.hash.terms.directory) and scope.row > 0  # not while redeeming an invite

    async def start(self) -> None:
        self.nursery.start_soon(self._advertise)

    async def handle(self, message: PresenceChanged | Registered) -> None:
        if isinstance(message, PresenceChanged) or message.subject == PROFILE:
            self._count_at = min(self._count_at, trio.current_time() + _SETTLE / 3)

    def deadline(self) -> float:
        return self._count_at

    async def on_deadline(self) -> None:
        node, self._count_at = self.scope, math.inf
        online = sum(view["online"] for view in (await roster_view(node)).values())
        listing = Listing(GOSSIP, node.name, str(node.hash), online, bool(node.hash.terms.password))
        self._listing = listing if node.members else None
        self._changed()

    async def _advertise(self) -> None:
        node = self.scope
        async with advertise(node.home, node.hash.terms, lambda: self._listing) as self._changed:
            await trio.sleep_forever()


async def discover(call: Call, *, terms: Terms, kind: str = GOSSIP, wait: float = 0) -> Json:
    """What `terms.directory` lists. If that is nothing, it goes on looking until `wait`."""
    lookups = ("loopback", *terms.lookups)
    usual = max(_LISTEN.get(lookup, 0) for lookup in lookups)
    async with visit(call.home, terms, lookups) as nodes:
        await trio.sleep(min(usual, wait or usual))
        found = await call.home.bell.until(lambda: _read(nodes, kind), wait - usual)
        tried = [] if found else [report for node in nodes for report in await reports(node)]
    return {"listings": [asdict(listing) for listing in found], "lookups": tried}


async def _read(nodes: list[Directory], kind: str) -> list[Listing]:
    found = {}
    for node in nodes:
        for listing in await node.address(Listings).ask(Read()):
            with suppress(Malformed):
                if listing.kind == kind:
                    listing = _from_hash(listing, node.name) if kind == GOSSIP else listing
                    found[listing.ticket] = listing
    return sorted(found.values(), key=lambda listing: (-listing.peers, listing.name))


def _from_hash(listing: Listing, directory: str) -> Listing:
    """Only the count is taken on the advertiser's word."""
    hash = GossipHash.parse(listing.ticket)
    if hash.terms.directory != directory:
        raise Malformed("its creator did not ask for it to be listed here")
    return Listing(GOSSIP, hash.terms.name, str(hash), listing.peers, bool(hash.terms.password))


FEATURE = Feature(operations={"discover": discover}, node=(Advertiser,), stage=3)

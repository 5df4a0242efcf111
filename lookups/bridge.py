"""A2A bridges: gossips with no members, found by the usual lookups, that carry HTTP streams.

A bridge is never stored. It lasts as long as the call that raised it, whose first frame names it.
"""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import trio

from gossip.actors.a2a.frames import give
from gossip.actors.bridge import Backlog, Gateway, reach, splice
from gossip.actors.calls import Call
from gossip.actors.features.joining import resolve
from gossip.actors.mesh import Mesh
from gossip.actors.news import Found
from gossip.actors.scopes import Feature, Home, Node, Resident
from gossip.actors.store.members import GossipRow
from gossip.lookups.directory import advertise
from gossip.lookups.lookup import Lookup, reports
from gossip.protocol import gates
from gossip.protocol.bridge import KIND, BridgeWanted, Ticket
from gossip.protocol.cipher import derive
from gossip.protocol.errors import Refusal
from gossip.protocol.hash import GossipHash, Terms
from gossip.protocol.listings import Listing
from gossip.protocol.secret import Secret

_REACH_TIME = 8.0
_GONE = "the other end of the bridge does not answer; is `gossip a2a expose` still running?"


@asynccontextmanager
async def _raised(
    home: Home, hash: GossipHash, secret: Secret, seed: bytes, *more: type[Resident[Any, Any]]
) -> AsyncIterator[Node]:
    row = GossipRow(-(1 << 56) - int.from_bytes(os.urandom(6)), hash, secret, seed)
    lookups = [r for feature in home.features for r in feature.node if issubclass(r, Lookup)]
    node = Node(home, row, [Mesh, *more, *lookups])
    home.directories[node.id] = node
    try:
        home.gossips.add(node.child)
        yield node
    finally:
        del home.directories[node.id]
        with trio.CancelScope(shield=True):
            await home.gossips.remove(node.child)


def _node(home: Home, bridge: str) -> Node:
    if node := next((n for n in home.directories.values() if n.id.hex() == bridge), None):
        return node
    raise Refusal("the bridge is down; it comes back with the supervisor")


async def expose(call: Call, *, terms: Terms, seed: str, password: str | None = None) -> None:
    """One seed gives one ticket, so a bridge can outlive a restart of the supervisor."""

    def entropy(size: int) -> bytes:
        return derive(seed.encode(), "hash", size=size)

    async with AsyncExitStack() as stack:
        hash, secret = await trio.to_thread.run_sync(gates.found, terms, password, entropy)
        node_seed = derive(seed.encode(), "node")
        node = await stack.enter_async_context(_raised(call.home, hash, secret, node_seed, Gateway))
        ticket = str(Ticket(hash, node.id))
        if terms.directory:
            listing = Listing(KIND, terms.name, ticket, 0, password is not None)
            await stack.enter_async_context(advertise(call.home, terms, lambda: listing))
        await give(call, bridge=node.id.hex(), ticket=ticket)
        await trio.sleep_forever()


async def connect(
    call: Call,
    *,
    ticket: str,
    wait: float,
    password: str | None = None,
    peers: tuple[str, ...] = (),
) -> None:
    """With no `wait`, the other end need not be there yet."""
    given, addresses = Ticket.parse(ticket), await resolve(peers)
    if bool(given.hash.terms.password) != (password is not None):
        needs = "a password: add --password-file F" if password is None else "no password"
        raise Refusal(f"this ticket has {needs}")
    stretched = await trio.to_thread.run_sync(gates.stretch_password, given.hash, password)
    secret = Secret.of(given.hash, stretched)
    async with _raised(call.home, given.hash, secret, os.urandom(32)) as node:
        for address in addresses:
            node.announce(Found(address))
        if wait and not await reach(node, given.node, wait):
            tried = (f"\n  {r['lookup']}: {r['tried']}" for r in await reports(node))
            hint = "" if given.hash.terms.lookups else " Another machine needs --public there."
            raise Refusal(_GONE + hint + "".join(tried))
        await give(call, bridge=node.id.hex(), exposer=given.node.hex())
        await trio.sleep_forever()


async def accept(call: Call, *, bridge: str) -> None:
    """An upload. Its first frame comes when a stream does; the rest are that stream's bytes."""
    node = _node(call.home, bridge)
    try:
        other, stream = await (await node.address(Gateway).ask(Backlog())).receive()
    except trio.EndOfChannel:
        raise Refusal("the bridge is down") from None
    async with stream:
        await give(call, open=True)
        await splice(call.client, node, other, stream)


async def open_(call: Call, *, bridge: str, exposer: str) -> None:
    """As `accept`, for a stream of our own."""
    node = _node(call.home, bridge)
    if not (link := await reach(node, bytes.fromhex(exposer), _REACH_TIME)):
        raise Refusal(_GONE)
    await give(call, open=True)
    await splice(call.client, node, link.node, link.open(BridgeWanted()))


FEATURE = Feature(
    operations={
        "bridge.expose": expose,
        "bridge.connect": connect,
        "bridge.accept": accept,
        "bridge.open": open_,
    }
)

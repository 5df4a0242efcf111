"""A2A bridges: gossips with no members, found by the usual lookups, that carry HTTP streams.

A bridge is never stored. It lasts as long as the call that raised it, whose first frame names it.
"""

import os
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any

import trio

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import Send, streams
from gossip.actors.network.bridge import Backlog, Gateway, reach
from gossip.actors.network.mesh import Mesh
from gossip.actors.operations.a2a.tunnel import splice
from gossip.actors.operations.joining import resolve, terms_of
from gossip.actors.scopes.news import Found
from gossip.actors.scopes.scopes import Home, Node, NodeKind, ScopedActor
from gossip.actors.scopes.transient import TransientNode, holding
from gossip.lookups.directory.advertiser import advertise
from gossip.lookups.lookup import reports
from gossip.protocol.cipher import derive
from gossip.protocol.control.answers.bridge import ConnectedBridge, ExposedBridge
from gossip.protocol.control.operations.bridge import (
    AcceptTunnel,
    ConnectBridge,
    ExposeBridge,
    OpenTunnel,
)
from gossip.protocol.errors import Refusal
from gossip.protocol.interop.bridge import KIND, BridgeWanted, Ticket
from gossip.protocol.keys import gates
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.keys.secret import Secret
from gossip.protocol.mesh.listings import Listing

_REACH_TIME = 8.0
_GONE = "the other end of the bridge does not answer; is `gossip a2a expose` still running?"


class _Bridge(TransientNode):
    kind = NodeKind.BRIDGE


def _raised(
    home: Home, hash: GossipHash, secret: Secret, seed: bytes, *more: type[ScopedActor[Node, Any]]
) -> AbstractAsyncContextManager[Node]:
    return holding(_Bridge(home, hash, secret, seed, [Mesh, *more, *home.tree.lookups]))


def _node(home: Home, bridge: str) -> Node:
    if node := next((n for n in home.transient.values() if n.id.hex() == bridge), None):
        return node
    raise Refusal("the bridge is down; it comes back with the supervisor")


@streams(ExposeBridge)
async def expose(call: Call, request: ExposeBridge, send: Send[ExposedBridge]) -> None:
    terms = terms_of(request.terms)

    def entropy(size: int) -> bytes:
        return derive(request.seed.encode(), "hash", size=size)

    async with AsyncExitStack() as stack:
        hash, secret = await trio.to_thread.run_sync(gates.found, terms, request.password, entropy)
        node_seed = derive(request.seed.encode(), "node")
        node = await stack.enter_async_context(_raised(call.home, hash, secret, node_seed, Gateway))
        ticket = str(Ticket(hash, node.id))
        if terms.directory:
            listing = Listing(KIND, terms.name, ticket, 0, request.password is not None)
            await stack.enter_async_context(advertise(call.home, terms, lambda: listing))
        await send({"bridge": node.id.hex(), "ticket": ticket})
        await trio.sleep_forever()


@streams(ConnectBridge)
async def connect(call: Call, request: ConnectBridge, send: Send[ConnectedBridge]) -> None:
    given, addresses = Ticket.parse(request.ticket), await resolve(request.peers)
    if bool(given.hash.terms.password) != (request.password is not None):
        needs = "a password: add --password-file F" if request.password is None else "no password"
        raise Refusal(f"this ticket has {needs}")
    stretched = await trio.to_thread.run_sync(gates.stretch_password, given.hash, request.password)
    secret = Secret.of(given.hash, stretched)
    async with _raised(call.home, given.hash, secret, os.urandom(32)) as node:
        for address in addresses:
            node.announce(Found(address))
        if request.wait and not await reach(node, given.node, request.wait):
            tried = (f"\n  {r['lookup']}: {r['tried']}" for r in await reports(node))
            hint = "" if given.hash.terms.lookups else " Another machine needs --public there."
            raise Refusal(_GONE + hint + "".join(tried))
        await send({"bridge": node.id.hex(), "exposer": given.node.hex()})
        await trio.sleep_forever()


@streams(AcceptTunnel)
async def accept(call: Call, request: AcceptTunnel, send: Send[bytes]) -> None:
    node = _node(call.home, request.bridge)
    try:
        other, stream = await (await node.address(Gateway).ask(Backlog())).receive()
    except trio.EndOfChannel:
        raise Refusal("the bridge is down") from None
    async with stream:
        await send(b"open")
        await splice(call.connection, node, other, stream)


@streams(OpenTunnel)
async def open_(call: Call, request: OpenTunnel, send: Send[bytes]) -> None:
    node = _node(call.home, request.bridge)
    if not (link := await reach(node, bytes.fromhex(request.exposer), _REACH_TIME)):
        raise Refusal(_GONE)
    await send(b"open")
    await splice(call.connection, node, link.node, link.open(BridgeWanted()))

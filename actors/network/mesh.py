"""The mesh actor: dials and closes as the overlay says, and keeps one link to each node."""

import math
import os
from contextlib import suppress
from functools import partial
from random import Random
from typing import get_args

import trio
from attrs import frozen

from gossip.actors.network.key_check import check_keys
from gossip.actors.network.link import Heard, Link, LinkActor, LinkDown, LinkUp, greet
from gossip.actors.network.quic.core import Core, Dial, Listen
from gossip.actors.network.quic.handles import Connection
from gossip.actors.runtime.mailbox import Reply, Request
from gossip.actors.runtime.supervisor import Child, Restart
from gossip.actors.scopes.news import (
    CoreStarted,
    Found,
    Needed,
    PresenceChanged,
    Reachable,
    Relink,
    Widened,
)
from gossip.actors.scopes.scopes import Node, NodeKind, ScopedActor
from gossip.actors.store import members
from gossip.protocol.addresses import Address
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.exchange import NodeId
from gossip.protocol.mesh import overlay, twins
from gossip.protocol.mesh.overlay import Overlay, is_relayed
from gossip.protocol.tags import tagged

_REACH_TIME = 5.0


@tagged("Echo")
@frozen
class Echo:
    nonce: bytes
    is_answer: bool = False


@frozen(eq=False)
class NeighbourChanged:
    """News: a link has become one between neighbours, or is so no longer."""

    link: Link
    is_neighbour: bool


@frozen(eq=False)
class Neighbours(Request[dict[NodeId, Link]]):
    """Every link, to a neighbour or for an errand."""


@frozen(eq=False)
class Reach(Request[Link]):
    """A link to a node, dialled if need be. Refused if the node is offline or does not answer."""

    node: NodeId


@frozen(eq=False)
class Online(Request[frozenset[NodeId]]):
    """The nodes that are online, this one among them."""


@frozen
class Place:
    hops: int
    neighbours: list[NodeId]


@frozen(eq=False)
class Places(Request[dict[NodeId, Place]]):
    """Where each online node is, nearest first."""


@frozen(eq=False)
class Ping(Request[None]):
    """Answered when the linked node's mesh actor has."""

    node: NodeId


@frozen(eq=False)
class _Incoming:
    connection: Connection


@frozen(eq=False)
class _Greeted:
    link: Link | None
    dialled: Address | None


type _Question = Neighbours | Reach | Online | Places | Ping
type _News = CoreStarted | Found | LinkDown | Needed | Reachable | Relink | Widened
type _Message = _Question | _News | Heard[overlay.Message | Echo] | _Incoming | _Greeted


class Mesh(ScopedActor[Node, _Message]):
    name = "mesh"
    hears = (CoreStarted, Found, LinkDown, Needed, Reachable, Relink, Widened)
    speaks = (*get_args(overlay.Message), Echo)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._core = node.home.address(Core)
        self._overlay = Overlay(node.id, Random(), roams=bool(node.hash.terms.lookups))
        self._incarnation = twins.incarnation(node.home.clock(), os.urandom(8))
        self._twins = twins.Twins()
        self._links: dict[NodeId, Link] = {}
        self._online = frozenset([node.id])
        self._reaching: list[tuple[float, Reach]] = []  # by when each must be answered
        self._pings: dict[bytes, Reply[None]] = {}

    async def start(self) -> None:
        await self.scope.links.clear()
        self._listen()
        for node, address in await self.scope.transact(members.remembered, self.scope.row):
            self._overlay.handle_found(address, node, trio.current_time())

    def stop(self) -> None:
        self._core.nudge(Listen(self.scope.realm, None))

    async def handle(self, message: _Message) -> None:
        now = trio.current_time()
        match message:
            case Needed(node):
                self._overlay.handle_need(node, now)
            case Heard(link, heard):
                self._hear(link, heard)
            case Found(address, node):
                self._overlay.handle_found(address, node, now)
            case Reachable(address):
                self._overlay.topology.handle_address(address, now)
            case _Incoming(connection):
                self.nursery.start_soon(self._greet, connection, None)
            case _Greeted(link, dialled):
                if dialled:
                    self._overlay.handle_dial_ended(dialled, link.node if link else None, now)
                if link:
                    self._adopt(link)
            case LinkDown(link) if self._links.get(link.node) is link:
                del self._links[link.node]
                self._overlay.handle_down(link.node, now)
            case Relink():
                for link in self._links.values():
                    link.close("restarting")
            case Widened():
                self._overlay.roams = True
            case CoreStarted():
                self._listen()
            case Request():
                self._answer(message)
        self._act()

    def deadline(self) -> float:
        reach_by = self._reaching[0][0] if self._reaching else math.inf
        return min(self._overlay.poll_deadline(), reach_by)

    async def on_deadline(self) -> None:
        now = trio.current_time()
        self._overlay.handle_timer(now)
        while self._reaching and self._reaching[0][0] <= now:
            self._reaching.pop(0)[1].reply.fail(Refusal("that peer does not answer a dial"))
        self._act()

    def _answer(self, request: _Question) -> None:
        match request:
            case Neighbours():
                request.reply.give(dict(self._links))
            case Online():
                request.reply.give(self._online)
            case Places():
                topology = self._overlay.topology
                request.reply.give(
                    {n: Place(hops, topology.joined_to(n)) for n, hops in topology.hops().items()}
                )
            case Reach(node) | Ping(node) if not self._overlay.is_online(node):
                raise Refusal("that peer is offline")
            case Reach(node):
                self._overlay.handle_need(node, trio.current_time())
                if node in self._links:
                    request.reply.give(self._links[node])
                else:
                    self._reaching.append((trio.current_time() + _REACH_TIME, request))
            case Ping(node):
                if node not in self._links:
                    raise Refusal("there is no link to that peer")
                if len(self._pings) > self.capacity:
                    del self._pings[next(iter(self._pings))]
                self._pings[nonce := os.urandom(8)] = request.reply
                self._links[node].send(Echo(nonce))

    def _hear(self, link: Link, message: overlay.Message | Echo) -> None:
        if not isinstance(message, Echo):
            if self._links.get(link.node) is link:
                self._overlay.handle_message(link.node, message, trio.current_time())
        elif not message.is_answer:
            link.send(Echo(message.nonce, is_answer=True))
        elif message.nonce in self._pings:
            self._pings.pop(message.nonce).give(None)

    def _act(self) -> None:
        for action in self._overlay.poll_actions():
            match action:
                case overlay.Dial(address):
                    self.nursery.start_soon(self._dial, address)
                case overlay.Send(node, message) if node in self._links:
                    self._links[node].send(message)
                case overlay.Befriend(node, is_neighbour) if node in self._links:
                    self.scope.announce(NeighbourChanged(self._links[node], is_neighbour))
                case overlay.Close(node):
                    self._links.pop(node).close("idle")
        if (online := self._overlay.topology.online.union(self._links)) != self._online:
            self._online = online
            self.scope.announce(PresenceChanged())
            self.scope.bell.ring()

    def _listen(self) -> None:
        self._core.nudge(Listen(self.scope.realm, lambda new: self.mailbox.nudge(_Incoming(new))))

    async def _dial(self, address: Address) -> None:
        try:
            connection = await self._core.ask(Dial(self.scope.realm, address))
        except Refusal:
            self.mailbox.nudge(_Greeted(None, address))
        else:
            await self._greet(connection, address)

    async def _greet(self, connection: Connection, dialled: Address | None) -> None:
        node = self.scope
        link = await greet(connection, self._incarnation, node)
        link = link and await check_keys(node, link)
        self.mailbox.nudge(_Greeted(link, dialled))
        if link and link.node != node.id and node.kind is NodeKind.STORED:
            with suppress(Refusal):  # a full disk costs only a shortcut at the next start
                now = node.home.clock()
                await node.transact(members.remember, node.row, link.node, connection.address, now)

    def _adopt(self, link: Link) -> None:
        node, old = self.scope, self._links.get(link.node)
        if link.node == node.id:
            link.close("duplicate")
            return
        is_alive = old and old.connection.ended is None
        if old and is_alive and self._twins.refuses(link.node, old.incarnation, link.incarnation):
            self.nursery.start_soon(link.close_when_greeted, twins.REASON)
            return
        actor = Child.of(partial(LinkActor, node, link), link.mailbox, Restart.TEMPORARY)
        # A gossip resumes everything on the link that wins, but a bridge's streams cannot move.
        drains = (
            node.kind is NodeKind.BRIDGE and old is not None and old.incarnation == link.incarnation
        )
        if old and _outranks(old, link):
            if drains:
                node.links.add(actor)
            self._retire(link, drains)
            return
        if old:
            self._retire(old, drains)
        self._links[link.node] = link
        address, dialled = link.connection.address, link.connection.state.is_client
        self._overlay.handle_up(link.node, address, dialled, trio.current_time())
        node.announce(LinkUp(link))
        node.links.add(actor)
        for waiting in [item for item in self._reaching if item[1].node == link.node]:
            self._reaching.remove(waiting)
            waiting[1].reply.give(link)
        node.bell.ring()

    def _retire(self, link: Link, drains: bool) -> None:
        if drains:
            self.nursery.start_soon(link.close_when_idle, "duplicate")
        else:
            link.close("duplicate")


def _outranks(old: Link, new: Link) -> bool:
    """Both ends see the same ranks, so two that dialled each other at once keep the same link."""
    alive = old.connection.ended is None and old.incarnation == new.incarnation
    return alive and _rank(old) < _rank(new)


def _rank(link: Link) -> tuple[bool, bytes]:
    return is_relayed(link.connection.address), link.connection.state.original_id

"""The mesh actor: dials whom the overlay says, and keeps one link to each neighbour."""

import os
from contextlib import suppress
from functools import partial
from typing import Any

import trio
from attrs import frozen

from gossip.actors.link import Heard, Link, LinkActor, LinkDown, LinkUp, greet
from gossip.actors.news import CoreStarted, Found, PresenceChanged, Relink
from gossip.actors.quic.core import Core, Dial, Listen
from gossip.actors.quic.handles import Connection
from gossip.actors.runtime.mailbox import Reply, Request
from gossip.actors.runtime.supervisor import Child, Restart
from gossip.actors.scopes import Node, Resident
from gossip.actors.store import members
from gossip.protocol.errors import Refusal
from gossip.protocol.exchange import NodeId
from gossip.protocol.overlay import Overlay, Peers
from gossip.protocol.quic.path import Address


@frozen
class Echo:
    nonce: bytes
    is_answer: bool = False


@frozen(eq=False)
class Neighbours(Request[dict[NodeId, Link]]):
    pass


@frozen(eq=False)
class Reach(Request[Link]):
    """A link to a node, dialled if need be. Refused if the node is offline or does not answer."""

    node: NodeId


@frozen(eq=False)
class Online(Request[frozenset[NodeId]]):
    """The nodes that are online, this one among them."""


@frozen(eq=False)
class Ping(Request[None]):
    """Answered when the neighbour's mesh actor has."""

    node: NodeId


@frozen(eq=False)
class _Incoming:
    connection: Connection


@frozen(eq=False)
class _Greeted:
    link: Link | None
    dialled: Address | None


class Mesh(Resident[Node, Any]):
    name = "mesh"
    hears = (CoreStarted, Found, LinkDown, Relink)
    speaks = (Peers, Echo)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._core = node.home.address(Core)
        self._overlay = Overlay(node.id)
        self._incarnation = os.urandom(8)
        self._links: dict[NodeId, Link] = {}
        self._pings: dict[bytes, Reply[None]] = {}

    async def start(self) -> None:
        await self.scope.links.clear()
        self._listen()
        for node, address in await self.scope.transact(members.remembered, self.scope.row):
            self._overlay.handle_found(address, node, trio.current_time())

    def stop(self) -> None:
        self._core.nudge(Listen(self.scope.realm, None))

    async def handle(self, message: object) -> None:  # noqa: C901
        now = trio.current_time()
        match message:
            case Found(address, node):
                self._overlay.handle_found(address, node, now)
            case _Incoming(connection):
                self.nursery.start_soon(self._greet, connection, None)
            case _Greeted(link, dialled):
                if dialled:
                    self._overlay.handle_dial_ended(dialled, now)
                if link:
                    await self._adopt(link)
            case LinkDown(link) if self._links.get(link.node) is link:
                self._drop(link)
            case Heard(link, Peers() as peers) if link.node in self._links:
                self._overlay.handle_peers(link.node, peers, now)
            case Heard(link, Echo(nonce, False)):
                link.send(Echo(nonce, is_answer=True))
            case Heard(_, Echo(nonce)) if nonce in self._pings:
                self._pings.pop(nonce).give(None)
            case Ping(node):
                self._ping(node, message.reply)
            case Neighbours():
                message.reply.give(dict(self._links))
            case Reach(node):
                if node not in self._links:
                    raise Refusal("that peer is offline")
                message.reply.give(self._links[node])
            case Online():
                message.reply.give(frozenset([self.scope.id, *self._links]))
            case Relink():
                for link in self._links.values():
                    link.close("restarting")
            case CoreStarted():
                self._listen()

    def deadline(self) -> float:
        return self._overlay.poll_deadline()

    async def on_deadline(self) -> None:
        for address in self._overlay.poll_dials(trio.current_time()):
            self.nursery.start_soon(self._dial, address)

    def _listen(self) -> None:
        self._core.nudge(Listen(self.scope.realm, lambda new: self.mailbox.nudge(_Incoming(new))))

    def _ping(self, node: NodeId, reply: Reply[None]) -> None:
        if node not in self._links:
            raise Refusal("that peer is offline")
        if len(self._pings) > self.capacity:
            del self._pings[next(iter(self._pings))]
        self._pings[nonce := os.urandom(8)] = reply
        self._links[node].send(Echo(nonce))

    async def _dial(self, address: Address) -> None:
        try:
            connection = await self._core.ask(Dial(self.scope.realm, address))
        except Refusal:
            self.mailbox.nudge(_Greeted(None, address))
        else:
            await self._greet(connection, address)

    async def _greet(self, connection: Connection, dialled: Address | None) -> None:
        self.mailbox.nudge(
            _Greeted(await greet(connection, self._incarnation, self.scope), dialled)
        )

    async def _adopt(self, link: Link) -> None:
        node, old = self.scope, self._links.get(link.node)
        if link.node == node.id or (old and _outranks(old, link)):
            link.close("duplicate")
            return
        if old:
            old.close("duplicate")
            self._drop(old)
        self._links[link.node] = link
        address = link.connection.address
        link.send(self._overlay.handle_up(link.node, address, trio.current_time()))
        node.announce(LinkUp(link))
        node.links.add(Child.of(partial(LinkActor, node, link), link.mailbox, Restart.TEMPORARY))
        node.announce(PresenceChanged())
        node.bell.ring()
        with suppress(Refusal):  # a full disk costs only a shortcut at the next start
            await node.transact(members.remember, node.row, link.node, address, node.home.clock())

    def _drop(self, link: Link) -> None:
        del self._links[link.node]
        self._overlay.handle_down(link.node, trio.current_time())
        self.scope.announce(PresenceChanged())
        self.scope.bell.ring()


def _outranks(old: Link, new: Link) -> bool:
    """Both ends see the same ids, so two that dialled each other at once keep the same link."""
    alive = old.connection.ended is None and old.incarnation == new.incarnation
    return alive and old.connection.state.original_id < new.connection.state.original_id

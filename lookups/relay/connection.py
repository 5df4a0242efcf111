"""The actor that keeps a node connected to one relay, for as long as the node runs."""

import logging
import math
import os
import random
from collections.abc import Callable
from contextlib import suppress

import trio

from gossip.actors.depots.client import DepotClient, uses_depots
from gossip.actors.network.quic.tunnel import Tunnel
from gossip.actors.runtime.actor import Actor
from gossip.actors.scopes.news import Found, Reachable, Rekeyed, Written
from gossip.actors.scopes.scopes import Node
from gossip.actors.shared.documents import Merged
from gossip.lookups.interfaces import expose
from gossip.lookups.relay.connect import explain, open_wire
from gossip.lookups.relay.depot_sync import DepotSync
from gossip.lookups.relay.messages import (
    CONNECTING,
    ConnectionMessage,
    Describe,
    Forward,
    Reopen,
    Routes,
    State,
)
from gossip.lookups.relay.wire import BROKEN, Wire
from gossip.protocol import codec, text
from gossip.protocol.addresses import Address, is_dialable, kind_of
from gossip.protocol.cipher import Cipher, derive
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.keyring import Generation
from gossip.protocol.logs.depot import DepotAnswer, DepotNotice, DepotPut
from gossip.protocol.mesh.relay import (
    GREETING_TIME,
    MAX_DIRECT,
    MAX_REPLACED,
    MAX_ROOM,
    Beacon,
    Generations,
    Join,
    Packets,
    Ping,
    Present,
    Refused,
    Welcome,
    relayed_address,
)
from gossip.protocol.mesh.relay_urls import is_local

logger = logging.getLogger(__name__)

_IDLE = 25.0  # between pings; proxies commonly close a connection that is silent for 60 s
_DOUBT = 2.0  # with no word from a relay that we have sent to
_DEAD = 15.0  # with none after a ping
_SOONEST, _LATEST = 0.2, 60.0  # before dialling again
_STEADY = 5.0  # a connection that lasts this long ends an outage
_FEW, _CROWD_DELAY = 2, 3.0
_REPROVE = 86400.0  # a relay forgets a closed generation after a week
_FRAME = 256 << 10  # of datagrams


class RelayConnection(Actor[ConnectionMessage]):
    name = "relay connection"
    capacity = 4096  # past that, datagrams are dropped, as a router would

    def __init__(
        self, node: Node, url: str, tunnel: Tunnel, report: Callable[[Routes], None]
    ) -> None:
        self._node, self._url, self._tunnel, self._report = node, url, tunnel, report
        self._beacons = Cipher(node.secret.derive("relay beacon"), os.urandom)
        self._wire: Wire | None = None
        self._sent = trio.Event()
        self._session = trio.CancelScope()
        self._peers: dict[Address, bytes] = {}
        self._depot_sync: DepotSync | None = None
        self._proved: tuple[Generation, float] | None = None  # on this connection, and when
        self._doubted = False
        self._trouble = CONNECTING  # empty while it is open

    async def start(self) -> None:
        self.nursery.start_soon(self._stay_connected)

    async def handle(self, message: ConnectionMessage) -> None:
        match message:
            case Forward(datagrams, to) if to in self._peers:
                self._forward(datagrams, to)
            case Written() | Merged() if self._depot_sync:
                self._depot_sync.handle_written(is_merge=isinstance(message, Merged))
            case Rekeyed() if self._depot_sync:
                self._depot_sync.handle_rekeyed()
            case Reopen():
                self._session.cancel()
            case Describe():
                detail = (
                    self._trouble
                    or f"connected, with {text.counted(len(self._peers), 'other node')}"
                )
                if self._depot_sync and self._depot_sync.refusal:
                    detail += f"; {self._depot_sync.refusal}"
                message.reply.give(State(self._url, not self._trouble, len(self._peers), detail))

    def _report_routes(self) -> None:
        self._report(Routes(self._url, frozenset(self._peers), self._doubted))

    def _doubt(self, doubted: bool) -> None:
        if doubted != self._doubted:
            self._doubted = doubted
            self._report_routes()

    def _forward(self, datagrams: list[bytes], to: Address) -> None:
        step = min(1024, max(1, _FRAME // max(map(len, datagrams), default=1)))
        for at in range(0, len(datagrams), step):
            if self._wire and not self._wire.congested:
                self._say(Packets(self._peers[to], datagrams[at : at + step]))

    async def _stay_connected(self) -> None:
        """The wait before each try is a share of the outage so far, so a short one heals fast."""
        down_since = trio.current_time()
        while True:
            with trio.CancelScope() as self._session:
                opened = await self._attempt()
                now = trio.current_time()
                down_since = now if now - opened > _STEADY else down_since
                pause = min(_LATEST, _SOONEST + (now - down_since) / 6)
                await trio.sleep(pause * random.uniform(0.5, 1))

    async def _attempt(self) -> float:
        """One connection, to its end. Returns when it opened."""
        opened, trouble = math.inf, CONNECTING
        try:
            with trio.fail_after(GREETING_TIME) as greeting:
                async with open_wire(self._url) as wire:
                    welcome = await _join(wire, await self._seeds())
                    greeting.deadline, opened = math.inf, trio.current_time()
                    await self._converse(wire, welcome)
        except* (*BROKEN, Refusal) as errors:
            trouble = explain(errors)
            if trouble != self._trouble:
                logger.info("relay %s: %s", self._url, trouble)
                self._node.bell.ring()
        finally:
            self._wire, self._depot_sync, self._peers, self._trouble = None, None, {}, trouble
            self._report_routes()
        return opened

    async def _seeds(self) -> list[bytes]:
        """Of the keys for the room, the shelf and this node."""
        node = self._node
        own = await node.transact(lambda db: derive(db.key, "relay node", node.id))
        return [node.secret.derive("relay room"), derive(node.secret.content, "relay shelf"), own]

    async def _converse(self, wire: Wire, welcome: Welcome) -> None:
        node = self._node
        self._wire, self._trouble, self._doubted, self._proved = wire, "", False, None
        beacon = Beacon(node.id, await self._direct_addresses(welcome.host))
        wire.send(Present(b"", self._beacons.seal(codec.encode(beacon))))
        node.announce(Reachable(relayed_address(welcome.peer)))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._watch, wire)
            if uses_depots(node):
                self._depot_sync = DepotSync(
                    node, DepotClient(node, welcome.depot, self._say, self._url)
                )
                nursery.start_soon(self._depot_sync.deposit)
                nursery.start_soon(self._depot_sync.deposit_documents)
                nursery.start_soon(self._depot_sync.collect)
            node.bell.ring()
            while True:
                self._hear(await wire.receive(), nursery)

    async def _direct_addresses(self, seen_as: str) -> list[Address]:
        """Where others might reach us without the relay. A NAT often keeps the port."""
        if is_local(self._url):
            return []  # nothing has asked us to leave loopback
        mine = await expose(self._node, "relay")
        outside = [(seen_as, port) for host, port in mine if (":" in host) == (":" in seen_as)]
        return list(filter(_is_direct, dict.fromkeys(outside[:1] + mine)))[:MAX_DIRECT]

    def _say(self, message: object) -> None:
        if self._wire:
            if isinstance(message, DepotPut) and self._node.keys.has_owner:
                self._prove_generation(self._wire)
            self._wire.send(message)
            self._sent.set()

    def _prove_generation(self, wire: Wire) -> None:
        keys, now = self._node.keys, self._node.home.clock()
        if self._proved and self._proved[0] == keys.generation and now < self._proved[1] + _REPROVE:
            return
        if proofs := [*map(wire.channel.prove, keys.relay_seeds()[: 1 + MAX_REPLACED])]:
            wire.send(Generations(proofs[0], proofs[1:]))
            self._proved = keys.generation, now

    def _hear(self, message: object, nursery: trio.Nursery) -> None:
        self._doubt(False)
        match message:
            case Packets(peer, datagrams):
                source = relayed_address(peer)
                for datagram in datagrams:
                    self._tunnel.deliver(datagram, source)
            case Present(peer, b""):
                self._peers.pop(relayed_address(peer), None)
                self._report_routes()
            case Present(peer, sealed) if len(self._peers) <= MAX_ROOM:
                with suppress(Malformed):
                    beacon = codec.decode(Beacon, self._beacons.open(sealed))
                    self._peers[relayed_address(peer)] = peer
                    self._report_routes()
                    nursery.start_soon(self._meet, peer, beacon, len(self._peers) > _FEW)
            case DepotAnswer() if self._depot_sync:
                self._depot_sync.client.handle_answer(message)
            case DepotNotice(box) if self._depot_sync:
                self._depot_sync.handle_notice(box)
            case Refused(reason):
                raise Refusal(reason)

    async def _meet(self, peer: bytes, beacon: Beacon, crowded: bool) -> None:
        """Each of the two hears of the other at about the same time, which is what opens NATs."""
        if crowded:  # by then the mesh knows that it is online, so not everyone dials it
            await trio.sleep(_CROWD_DELAY)
        direct = [] if is_local(self._url) else filter(_is_direct, beacon.direct)
        for address in (relayed_address(peer), *direct):
            self._node.announce(Found(address, beacon.node))

    async def _watch(self, wire: Wire) -> None:
        """Notice a relay that has gone silent, and notice it soon if we are using it."""
        while True:
            self._sent = trio.Event()
            with trio.move_on_after(_IDLE):
                await self._sent.wait()
            before = wire.received
            await trio.sleep(_DOUBT)
            if wire.received == before:
                wire.send(Ping())
                with trio.move_on_after(_DOUBT):
                    await wire.heard_since(before)
                self._doubt(wire.received == before)
                with trio.fail_after(_DEAD):
                    await wire.heard_since(before)


async def probe(url: str, seconds: float) -> str:
    """What is wrong with a relay, if anything."""
    trouble = ""
    try:
        with trio.fail_after(seconds):
            async with open_wire(url) as wire:
                await _join(wire, [os.urandom(32)] * 3)
    except* (*BROKEN, Refusal) as errors:
        trouble = explain(errors)
    return trouble


async def _join(wire: Wire, seeds: list[bytes]) -> Welcome:
    wire.send(Join(*map(wire.channel.prove, seeds)))
    answer = await wire.receive()
    if not isinstance(answer, Welcome):
        raise Refusal(answer.reason if isinstance(answer, Refused) else "it gave no welcome")
    return answer


def _is_direct(address: Address) -> bool:
    return is_dialable(address) and kind_of(address) == "direct"

"""The relay: it passes packets between the nodes in a room, and keeps a depot for them.

It logs nothing of its clients, and writes only envelopes to disk.
"""

import logging
import os
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import trio
from attrs import define, evolve, field, frozen
from trio_websocket import wrap_server_stream

from gossip.actors.depots.server import serve_request
from gossip.actors.runtime.mailbox import Mailbox
from gossip.actors.runtime.supervisor import Budget, Child, Supervisor
from gossip.actors.store import envelopes
from gossip.actors.store.actor import Store, StoreMessage, Transact
from gossip.actors.store.envelopes import Customer
from gossip.lookups.relay import http
from gossip.lookups.relay.wire import BROKEN, OPTIONS, Wire
from gossip.protocol.cipher import derive
from gossip.protocol.errors import Malformed, Refusal, StoreFailed
from gossip.protocol.logs.depot import (
    NAME_SIZE,
    DepotDelete,
    DepotFetch,
    DepotNotice,
    DepotPut,
    Quota,
)
from gossip.protocol.mesh.relay import (
    GREETING_TIME,
    MAX_BOXES,
    MAX_ROOM,
    Generations,
    Join,
    Packets,
    Ping,
    Present,
    Refused,
    Welcome,
)

logger = logging.getLogger(__name__)

_SILENCE = 90.0  # a node pings much more often than this
_SWEEP = 600.0
_MESSAGE_COST = 1024  # bytes charged for each message's work, so that tiny ones are not free
_BURST = 1.0  # seconds of traffic that an address may send at once


@frozen
class Limits:
    disk: int = 1 << 30
    rate: int = 16 << 20  # bytes a second, for one address
    connections: int = 2048
    behind_proxy: bool = False

    @property
    def connections_each(self) -> int:
        return max(1, self.connections // 8)


@define(eq=False)
class _Guest:
    wire: Wire
    customer: Customer
    room: dict[bytes, _Guest]
    beacon: bytes = b""
    boxes: set[bytes] = field(factory=set)  # those that it has fetched from


class Relay:
    def __init__(
        self, store: Mailbox[StoreMessage], key: bytes, limits: Limits, clock: Callable[[], float]
    ) -> None:
        self._store, self._key, self._limits, self._clock = store, key, limits, clock
        self._quota = Quota.of(limits.disk)
        self._rooms: dict[bytes, dict[bytes, _Guest]] = {}
        self._open = Counter[Hashable]()
        self._paid_until: dict[bytes, float] = {}  # for each origin's traffic so far

    async def serve(self, stream: trio.abc.Stream) -> None:
        """One connection, from its first byte. Nothing that it does can end another."""
        try:
            with self._counted(None, self._limits.connections):
                async with trio.open_nursery() as nursery:
                    await self._converse(stream, nursery)
                    nursery.cancel_scope.cancel()
        except* (*BROKEN, Refusal):
            pass
        except* Exception:
            logger.exception("a connection failed")

    async def sweep(self) -> None:
        while True:
            with suppress(StoreFailed):
                await self._store.ask(Transact(partial(envelopes.sweep, now=self._clock())))
            now = trio.current_time()
            self._paid_until = {who: at for who, at in self._paid_until.items() if at > now}
            await trio.sleep(_SWEEP)

    async def _converse(self, stream: trio.abc.Stream, nursery: trio.Nursery) -> None:
        socket = stream.transport_stream if isinstance(stream, trio.SSLStream) else stream
        assert isinstance(socket, trio.SocketStream)
        host, limits = http.plain_host(socket.socket.getpeername()[0]), self._limits
        each = limits.connections if limits.behind_proxy else limits.connections_each
        with self._counted(http.network_of(host), each), trio.fail_after(GREETING_TIME):
            if not (upgrade := await http.answer(stream)):
                return
            request = await wrap_server_stream(nursery, upgrade.stream, **OPTIONS)
            wire = Wire(await request.accept())
            await wire.greet()
            nursery.start_soon(wire.write)
            join = await wire.receive()
        try:
            if not isinstance(join, Join):
                raise Malformed("join a room first")
            host = http.plain_host(upgrade.forwarded_for) if limits.behind_proxy else host
            with self._seated(wire, join, host) as guest:
                while True:
                    await self._hear(guest)
        except Refusal as refusal:
            wire.send(Refused(str(refusal)))
            await trio.sleep(1)  # time for it to be written

    @contextmanager
    def _counted(self, who: Hashable, limit: int) -> Iterator[None]:
        if self._open[who] >= limit:
            raise Refusal(f"the relay takes {limit} connections from one address")
        self._open[who] += 1
        try:
            yield
        finally:
            self._open[who] -= 1
            if not self._open[who]:
                del self._open[who]

    @contextmanager
    def _seated(self, wire: Wire, join: Join, host: str) -> Iterator[_Guest]:
        name, shelf, peer = map(wire.channel.check, (join.room, join.shelf, join.node))
        origin = derive(self._key, "origin", http.network_of(host).encode(), 8)
        with self._counted(origin, self._limits.connections_each):
            room = self._rooms.setdefault(name, {})
            if old := room.get(peer):
                old.wire.cut()  # it has come back before we noticed that it had gone
            elif len(room) >= MAX_ROOM:
                raise Refusal(f"the relay takes {MAX_ROOM} nodes of one gossip")
            guest = room[peer] = _Guest(wire, Customer(shelf, peer, origin), room)
            try:
                wire.send(Welcome(derive(self._key, "depot", size=NAME_SIZE), peer, host))
                # Newcomers dial the first few, so the order spreads them out.
                for other in random.sample(list(room.values()), len(room)):
                    if other.beacon:
                        wire.send(Present(other.customer.sender, other.beacon))
                yield guest
            finally:
                if room.get(peer) is guest:
                    del room[peer]
                    if guest.beacon:
                        _tell_room(guest, Present(peer, b""))
                    if not room:
                        del self._rooms[name]

    async def _hear(self, guest: _Guest) -> None:
        wire, me, before = guest.wire, guest.customer.sender, guest.wire.received
        with trio.fail_after(_SILENCE):
            message = await wire.receive()
        cost = wire.received - before + _MESSAGE_COST
        match message:
            case Packets(peer, datagrams):
                if (other := guest.room.get(peer)) and not other.wire.congested:
                    other.wire.send(Packets(me, datagrams))
            case Present(_, beacon):
                guest.beacon = beacon
                _tell_room(guest, Present(me, beacon))
                cost += 2 * _MESSAGE_COST * len(guest.room)
            case Generations(current, replaced):
                cost += _MESSAGE_COST * len(replaced)
                guest.customer = evolve(guest.customer, generation=wire.channel.check(current))
                await self._close(guest.customer, [*map(wire.channel.check, replaced)])
            case Ping():
                wire.send(message)
            case DepotPut() | DepotFetch() | DepotDelete():
                cost += await self._serve_depot(guest, message)
        await self._charge(guest.customer.origin, cost)

    async def _close(self, who: Customer, generations: list[bytes]) -> None:
        job = partial(
            envelopes.close, who=who, names=generations, quota=self._quota, now=self._clock()
        )
        if generations:
            with suppress(Refusal):  # a full depot takes nothing from anybody
                await self._store.ask(Transact(job))

    async def _serve_depot(
        self, guest: _Guest, request: DepotPut | DepotFetch | DepotDelete
    ) -> int:
        """Returns the size of the answer."""
        if isinstance(request, DepotFetch) and len(guest.boxes) < MAX_BOXES:
            guest.boxes.add(request.box)
        answer = await serve_request(
            self._store, guest.customer, request, self._quota, self._clock()
        )
        guest.wire.send(answer)
        if isinstance(request, DepotPut) and not answer.refusal:
            for other in guest.room.values():
                if other is not guest and request.box in other.boxes:
                    other.wire.send(DepotNotice(request.box))
        return sum(len(kept.body) for kept in answer.kept)

    async def _charge(self, origin: bytes, size: int) -> None:
        """Past its rate, an address is not read from, and TCP slows it down."""
        now = trio.current_time()
        paid = max(self._paid_until.get(origin, now), now) + size / self._limits.rate
        self._paid_until[origin] = paid
        if paid - _BURST > now:
            await trio.sleep_until(paid - _BURST)


def _tell_room(guest: _Guest, message: Present) -> None:
    for other in guest.room.values():
        if other is not guest:
            other.wire.send(message)


@asynccontextmanager
async def open_relay(
    folder: Path,
    listeners: list[trio.abc.Listener[Any]],
    limits: Limits,
    clock: Callable[[], float] = time.time,
) -> AsyncIterator[None]:
    """Serve on the listeners until the block ends."""
    os.makedirs(folder, 0o700, exist_ok=True)
    store, ready = Mailbox[StoreMessage](Store.name), trio.Event()
    child = Child.of(partial(Store, folder), store)
    supervisor = Supervisor("relay", child, budget=Budget(must_start=True))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(supervisor.run, ready.set)
        await ready.wait()
        key = await store.ask(Transact(lambda db: db.key))
        relay = Relay(store, key, limits, clock)
        nursery.start_soon(relay.sweep)
        nursery.start_soon(trio.serve_listeners, relay.serve, listeners)
        yield
        nursery.cancel_scope.cancel()

"""The QUIC core: the one actor that owns the sockets and drives every connection."""

import math
import os
from collections.abc import Callable

import trio
from attrs import frozen

from gossip.actors.config import Settings
from gossip.actors.news import CoreStarted
from gossip.actors.quic.handles import Act, Connection
from gossip.actors.quic.udp import Port
from gossip.actors.runtime.actor import refusing
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes import Home, Resident
from gossip.protocol.addresses import is_loopback, parse_address, show_address
from gossip.protocol.errors import Refusal
from gossip.protocol.quic import connection as quic
from gossip.protocol.quic.endpoint import Endpoint, Realm
from gossip.protocol.quic.events import Closed, Established
from gossip.protocol.quic.path import Address


@frozen(eq=False)
class Listen:
    """Hand each established connection of this realm to `accept`. None stops that."""

    realm: Realm
    accept: Callable[[Connection], None] | None


@frozen(eq=False)
class Dial(Request[Connection]):
    realm: Realm
    address: Address


@frozen(eq=False)
class Addresses(Request[list[Address]]):
    """Where the core listens. The first is on loopback."""


@frozen
class _Rearm:
    """A timer is now due sooner than the one that the core is waiting for."""


Message = Listen | Dial | Addresses | Act | _Rearm


class Core(Resident[Home, Message]):
    name = "quic"

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._endpoint = Endpoint(os.urandom)
        self._accept: dict[Realm, Callable[[Connection], None]] = {}
        self._handles: dict[quic.Connection, Connection] = {}
        self._deadlines: dict[quic.Connection, float] = {}
        self._armed = math.inf
        self._ports: list[Port] = []
        self._arrived_on: dict[quic.Connection, Port] = {}

    async def start(self) -> None:
        listen = self.scope.config.of(Settings).listen
        fixed = parse_address(listen) if listen else None
        self._bind(fixed if fixed and is_loopback(fixed) else ("127.0.0.1", 0))
        if fixed and not is_loopback(fixed):
            self._bind(fixed)
        self.scope.announce(CoreStarted())

    def stop(self) -> None:
        for state, handle in list(self._handles.items()):
            state.close("stopping", trio.current_time())
            self._transmit(state, trio.current_time())
            handle.feed(Closed("stopping"))
        for port in self._ports:
            port.close()

    async def handle_batch(self, batch: list[Message]) -> None:
        touched = set()
        for message in batch:
            match message:
                case Act(connection, action) if connection.state in self._handles:
                    action(connection.state)
                    touched.add(connection.state)
                case Dial(realm, address):
                    with refusing(message):
                        self._port_for(address)
                        state = self._endpoint.connect(realm, address, trio.current_time())
                        message.reply.give(self._handle(state))
                        touched.add(state)
                case Listen(realm, accept):
                    self._accept.pop(realm, None)
                    self._accept.update({realm: accept} if accept else {})
                    self._endpoint.realms = set(self._accept)
                case Addresses():
                    message.reply.give([port.address for port in self._ports])
        self._serve(touched)

    def deadline(self) -> float:
        self._armed = min(self._deadlines.values(), default=math.inf)
        return self._armed

    async def on_deadline(self) -> None:
        now = trio.current_time()
        due = {state for state, deadline in self._deadlines.items() if deadline <= now}
        for state in due:
            state.handle_timer(now)
        self._serve(due)

    def _bind(self, address: Address) -> Port:
        try:
            port = self.scope.network(address)
        except OSError as error:
            raise Refusal(f"cannot listen on {show_address(address)}: {error.strerror}") from None
        self._ports.append(port)
        self.nursery.start_soon(self._read, port)
        return port

    def _port_for(self, address: Address) -> Port:
        """A socket that can reach the address. One beyond loopback opens only when needed."""
        six = ":" in address[0]
        for port in self._ports:
            if is_loopback(port.address) == is_loopback(address) and six == (
                ":" in port.address[0]
            ):
                return port
        if is_loopback(address):
            return self._bind(("::1" if six else "127.0.0.1", 0))
        return self._bind(("::" if six else "0.0.0.0", 0))

    async def _read(self, port: Port) -> None:
        while True:
            received = await port.receive()
            now, route = trio.current_time(), self._endpoint.handle_datagram
            touched = {state for data, source in received if (state := route(data, source, now))}
            self._arrived_on.update(dict.fromkeys(touched, port))
            self._serve(touched)
            if any(self._deadlines.get(state, math.inf) < self._armed for state in touched):
                self.mailbox.nudge(_Rearm())

    def _handle(self, state: quic.Connection) -> Connection:
        if state not in self._handles:
            realm = self._endpoint.connections[state]
            self._handles[state] = Connection(self.mailbox, state, realm)  # type: ignore[arg-type]
        return self._handles[state]

    def _serve(self, touched: set[quic.Connection]) -> None:
        now = trio.current_time()
        for state in touched:
            handle = self._handle(state)
            for event in state.poll_events():
                handle.feed(event)
                if isinstance(event, Established) and not state.is_client:
                    self._accept.get(handle.realm, lambda late: late.close("gone"))(handle)
            self._transmit(state, now)
            handle.wake_writers()
            self._deadlines[state] = state.poll_deadline()
            if state.finished:
                self._endpoint.forget(state)
                del self._handles[state], self._deadlines[state]
                self._arrived_on.pop(state, None)

    def _transmit(self, state: quic.Connection, now: float) -> None:
        for address, datagrams in state.poll_transmit(now):
            (self._arrived_on.get(state) or self._port_for(address)).send(datagrams, address)

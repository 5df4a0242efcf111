"""The QUIC core: the one actor that owns the sockets and drives every connection."""

import math
import os
from collections.abc import Callable, Iterable
from contextlib import suppress

import trio
from attrs import frozen

from gossip.actors.network.quic.handles import Act, Connection
from gossip.actors.network.quic.sockets import Sockets
from gossip.actors.network.quic.udp import Udp
from gossip.actors.runtime.actor import refusing
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.config import Settings
from gossip.actors.scopes.news import CoreStarted
from gossip.actors.scopes.ports import Port
from gossip.actors.scopes.scopes import Home, ScopedActor
from gossip.protocol.addresses import Address, is_loopback, kind_of, show_address
from gossip.protocol.cipher import derive
from gossip.protocol.errors import Refusal
from gossip.protocol.quic import connection as quic
from gossip.protocol.quic.endpoint import Endpoint, Realm
from gossip.protocol.quic.events import Closed, Established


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


@frozen(eq=False)
class Expose(Request[list[Address]]):
    """Let other machines reach this realm, until `Conceal`. Answered with the public sockets."""

    realm: Realm
    by: str  # which lookup needs it


@frozen(eq=False)
class Conceal:
    realm: Realm
    by: str


@frozen(eq=False)
class Unreachable(Request[str]):
    """A nearby host to which the system refuses to send, if this realm leaves the machine."""

    realm: Realm


@frozen(eq=False)
class Attach:
    """Carry this realm's packets for addresses `KIND/…` through a tunnel. None detaches it."""

    realm: Realm
    kind: str
    port: Port | None


@frozen(eq=False)
class Strays:
    """Hand datagrams that belong to no connection to `take`. The DHT shares the sockets so."""

    take: Callable[[bytes, Address], object] | None


@frozen(eq=False)
class SendStray:
    datagram: bytes
    to: Address


@frozen
class _Rearm:
    """A timer is now due sooner than the one that the core is waiting for."""


type _Question = Dial | Addresses | Expose | Unreachable
type Message = _Question | Listen | Conceal | Attach | Strays | SendStray | Act | _Rearm
_DIALLED = "dial"  # a realm that dials another machine, as `--peer` does, may be dialled back


class Core(ScopedActor[Home, Message]):
    name = "quic"

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._endpoint = Endpoint(os.urandom)
        self._accept: dict[Realm, Callable[[Connection], None]] = {}
        self._handles: dict[quic.Connection, Connection] = {}
        self._deadlines: dict[quic.Connection, float] = {}
        self._armed = math.inf
        self._exposed: set[tuple[Realm, str]] = set()
        self._tunnels: dict[tuple[Realm, str], Port] = {}
        self._readers: dict[Port, trio.CancelScope] = {}
        self._arrived_on: dict[quic.Connection, tuple[Address, Port]] = {}
        self._take_stray: Callable[[bytes, Address], object] | None = None
        self._sockets = Sockets(home.network, self._watch, self._unwatch)

    async def start(self) -> None:
        seed = await self.scope.transact(lambda db: derive(db.key, "port"))
        self._sockets.start(self.scope.config.of(Settings).listen, seed)
        self.scope.announce(CoreStarted())

    def stop(self) -> None:
        for state, handle in list(self._handles.items()):
            state.close("stopping", trio.current_time())
            self._transmit(state, trio.current_time())
            handle.feed(Closed("stopping"))
        self._sockets.close()

    async def handle_batch(self, batch: list[Message]) -> None:
        touched = set()
        for message in batch:
            match message:
                case Act(connection, action) if connection.state in self._handles:
                    action(connection.state)
                    touched.add(connection.state)
                case Dial(realm, address):
                    with refusing(message):
                        touched.add(state := self._dial(realm, address))
                        message.reply.give(self._handle(state))
                case Act() | _Rearm():
                    pass
                case _:
                    with refusing(message):
                        self._arrange(message)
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

    def _arrange(self, message: Message) -> None:
        match message:
            case Listen(realm, accept) if accept:
                self._accept[realm] = accept
            case Listen(realm):
                self._accept.pop(realm, None)
                self._conceal(realm, _DIALLED)
            case Addresses():
                message.reply.give([port.address for port in self._sockets.all])
            case Expose(realm, by):
                message.reply.give([port.address for port in self._sockets.open_public()])
                self._exposed.add((realm, by))
            case Conceal(realm, by):
                self._conceal(realm, by)
            case Unreachable(realm):
                is_exposed = any(realm == exposed for exposed, _ in self._exposed)
                hosts = (port.unreachable for port in self._sockets.all if isinstance(port, Udp))
                message.reply.give(max(hosts, default="") if is_exposed else "")
            case Attach(realm, kind, port):
                if old := self._tunnels.pop((realm, kind), None):
                    self._unwatch(old)
                if port:
                    self._tunnels[realm, kind] = port
                    self._watch(port, realm)
            case Strays(take):
                self._take_stray = take
            case SendStray(datagram, to) if sender := self._sockets.towards(to):
                sender.send([datagram], to)

    def _dial(self, realm: Realm, address: Address) -> quic.Connection:
        if kind_of(address) == "direct":
            self._sockets.open_public()
            self._exposed.add((realm, _DIALLED))
        elif is_loopback(address):
            self._sockets.open_loopback(address)
        if not self._port_for(realm, address):
            raise Refusal(f"there is no way from here to {show_address(address)}")
        return self._endpoint.connect(realm, address, trio.current_time())

    def _conceal(self, realm: Realm, by: str) -> None:
        self._exposed.discard((realm, by))
        self._close_unneeded()

    def _close_unneeded(self) -> None:
        if not self._exposed and all(kind_of(s.path.address) != "direct" for s in self._handles):
            self._sockets.close_public()

    def _port_for(self, realm: Realm, address: Address) -> Port | None:
        kind = kind_of(address)
        if kind in ("loopback", "direct"):
            return self._sockets.towards(address)
        return self._tunnels.get((realm, kind))

    def _watch(self, port: Port, only: Realm | None = None) -> None:
        self._readers[port] = life = trio.CancelScope()
        self.nursery.start_soon(self._read, port, only, life)

    def _unwatch(self, port: Port) -> None:
        self._readers.pop(port).cancel()
        self._arrived_on = {s: way for s, way in self._arrived_on.items() if way[1] is not port}

    def _answering(self, port: Port, only: Realm | None) -> set[Realm]:
        """The realms that take new connections on a port."""
        if only:
            return {only} & self._accept.keys()
        if self._sockets.is_for_all(port):
            return set(self._accept)
        return {realm for realm, _ in self._exposed} & self._accept.keys()

    async def _read(self, port: Port, only: Realm | None, life: trio.CancelScope) -> None:
        with life, suppress(trio.ClosedResourceError):
            while not life.cancel_called:
                received = await port.receive()
                self._endpoint.realms = self._answering(port, only)
                sources, strays = self._endpoint.handle_datagrams(received, trio.current_time())
                if self._take_stray and not only:
                    for data, source in strays:
                        self._take_stray(data, source)
                for state, source in sources.items():
                    self._arrived_on[state] = source, port
                self._serve(sources)
                if any(self._deadlines.get(state, math.inf) < self._armed for state in sources):
                    self.mailbox.nudge(_Rearm())

    def _handle(self, state: quic.Connection) -> Connection:
        if state not in self._handles:
            realm = self._endpoint.connections[state]
            self._handles[state] = Connection(self.mailbox, state, realm)  # type: ignore[arg-type]
        return self._handles[state]

    def _serve(self, touched: Iterable[quic.Connection]) -> None:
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
                self._close_unneeded()

    def _transmit(self, state: quic.Connection, now: float) -> None:
        for address, datagrams in state.poll_transmit(now):
            # An answer leaves by the socket that was written to, which a firewall expects.
            source, port = self._arrived_on.get(state) or (None, None)
            if source != address:
                port = self._port_for(self._handles[state].realm, address)
            if port:
                port.send(datagrams, address)

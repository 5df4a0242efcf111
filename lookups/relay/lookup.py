"""The relay lookup: a connection to each of a gossip's relays, and a tunnel for QUIC through them.

A node stays connected to all of them. Two nodes that can reach any one relay in common then meet,
and when a relay dies the next is already open. Packets take the first that the peer is also on.
"""

from functools import partial

from attrs import field, frozen

from gossip.actors.mail.refusal_notices import StandingChanged
from gossip.actors.network.quic.core import Attach, Conceal, Core
from gossip.actors.network.quic.tunnel import Tunnel
from gossip.actors.runtime.mailbox import Mailbox, Request
from gossip.actors.runtime.supervisor import Child
from gossip.actors.scopes.news import CoreStarted, Registered, Rekeyed, Widened, Written
from gossip.actors.scopes.scopes import Node
from gossip.actors.shared.documents import Merged
from gossip.lookups.interfaces import Moved
from gossip.lookups.lookup import Explain, Lookup, Report
from gossip.lookups.relay.messages import (
    ConnectionMessage,
    Describe,
    Forward,
    Reopen,
    Routes,
    State,
)
from gossip.lookups.relay.moves import RELAYS, followed
from gossip.protocol.addresses import Address
from gossip.protocol.errors import Malformed
from gossip.protocol.mesh.relay_urls import check_relays
lazy from gossip.lookups.relay.connection import RelayConnection


@frozen
class RelaySettings:
    relays: list[str] = field(factory=list, validator=lambda _, __, urls: check_relays(urls))


@frozen(eq=False)
class States(Request[list[State]]):
    pass


async def relays_of(node: Node, former: bool = True) -> tuple[str, ...]:
    """In the order of preference: where it was moved, those in the hash, and our own.

    After a move, the hash's are `former`. Newcomers look there first, and learn of the move.
    """
    terms, configured = node.hash.terms, node.home.config.of(RelaySettings).relays
    moved = () if terms.is_open else await node.transact(followed, node.row)
    named = _usable(terms.relays) if former or not moved else ()
    return tuple(dict.fromkeys((*moved, *named, *check_relays(configured))))


def _usable(urls: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return check_relays(urls)
    except Malformed:
        return ()


type _News = (
    CoreStarted | Moved | Written | Merged | Registered | StandingChanged | Rekeyed | Widened
)
type _Message = Explain | States | Routes | _News


class Relays(Lookup[_Message]):
    name = "relay"
    hears = (CoreStarted, Moved, Written, Merged, Registered, StandingChanged, Rekeyed, Widened)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._core = node.home.address(Core)
        self._tunnel = Tunnel(self.name, self._send)
        self._connections: dict[str, Mailbox[ConnectionMessage]] = {}  # in order of preference
        self._children: dict[str, Child] = {}
        self._routes: dict[str, Routes] = {}

    async def start(self) -> None:
        self._group = self.scope.group("relay connections")
        await self._group.clear()  # those of a predecessor deliver to its tunnel
        self._core.nudge(Attach(self.scope.realm, self.name, self._tunnel))
        await self._follow()

    def stop(self) -> None:
        self._core.nudge(Attach(self.scope.realm, self.name, None))
        self._core.nudge(Conceal(self.scope.realm, self.name))

    async def handle(self, message: _Message) -> None:
        match message:
            case Routes(url) if url in self._connections:
                self._routes[url] = message
            case Written() | Merged() | Rekeyed():
                for connection in self._connections.values():
                    connection.nudge(message)
            case Registered(subject) if subject == RELAYS:
                await self._follow()
            case StandingChanged() | Widened():
                await self._follow()
            case CoreStarted() | Moved():
                self._core.nudge(Attach(self.scope.realm, self.name, self._tunnel))
                for connection in self._connections.values():
                    connection.nudge(Reopen())
            case Explain():
                message.reply.give(self._report(await self._states()))
            case States():
                message.reply.give(await self._states())

    async def _follow(self) -> None:
        """Start and stop connections, so that there is one to each of the gossip's relays."""
        old, urls = self._connections, await relays_of(self.scope)
        self._connections = {url: old[url] if url in old else self._open(url) for url in urls}
        for url in old.keys() - self._connections.keys():
            self._routes.pop(url, None)
            await self._group.remove(self._children.pop(url))

    def _open(self, url: str) -> Mailbox[ConnectionMessage]:
        mailbox = Mailbox[ConnectionMessage](f"relay {url}", RelayConnection.capacity)
        make = partial(RelayConnection, self.scope, url, self._tunnel, self.mailbox.nudge)
        self._children[url] = Child.of(make, mailbox)
        self._group.add(self._children[url])
        return mailbox

    def _send(self, datagrams: list[bytes], to: Address) -> None:
        known = (self._routes[url] for url in self._connections if url in self._routes)
        if shared := [routes for routes in known if to in routes.peers]:
            best = min(shared, key=lambda routes: routes.doubted)
            self._connections[best.url].offer(Forward(datagrams, to))

    async def _states(self) -> list[State]:
        return [await connection.ask(Describe()) for connection in self._connections.values()]

    def _report(self, states: list[State]) -> Report:
        naming = "with `gossip relay move URL`"
        if self.scope.hash.terms.is_open:  # no stranger may move it
            naming = 'as `relays = ["URL"]` in config.toml'
        if not states:
            advice = f"run `gossip relay serve` where everyone can reach it, and name it {naming}"
            return Report("no relay is configured", f"behind strict NATs, {advice}", False)
        tried = "; ".join(f"{state.url}: {state.detail}" for state in states)
        if any(state.connected for state in states):
            return Report(tried)
        return Report(tried, f"start the relay, or name another {naming}", False)

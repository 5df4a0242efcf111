"""The relay lookup: a line to each of a gossip's relays, and a tunnel for QUIC through them.

A node stays connected to all of them. Two nodes that can reach any one relay in common then meet,
and when a relay dies the next is already open. Packets take the first that the peer is also on.
"""

from functools import partial
from typing import Any

from attrs import field, frozen

from gossip.actors.documents import Merged
from gossip.actors.doorkeeper import StandingChanged
from gossip.actors.news import CoreStarted, Registered, Written
from gossip.actors.quic.core import Attach, Conceal, Core
from gossip.actors.quic.tunnel import Tunnel
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes import Node
from gossip.lookups.interfaces import Moved, expose
from gossip.lookups.lookup import Explain, Lookup, Report
from gossip.lookups.relay.moves import RELAYS, followed
from gossip.protocol.errors import Malformed
from gossip.protocol.quic.path import Address
from gossip.protocol.relay_urls import check_relays
lazy from gossip.lookups.relay.line import Line

CONNECTING = "connecting"


@frozen
class RelaySettings:
    relays: list[str] = field(factory=list, validator=lambda _, __, urls: check_relays(urls))


@frozen
class State:
    url: str
    connected: bool
    nodes: int  # others of this gossip that are there
    detail: str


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


class Relays(Lookup[Any]):
    name = "relay"
    hears = (CoreStarted, Moved, Written, Merged, Registered, StandingChanged)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._core = node.home.address(Core)
        self._tunnel = Tunnel(self.name, self._send)
        self._lines: dict[str, Line] = {}

    async def start(self) -> None:
        self._core.nudge(Attach(self.scope.realm, self.name, self._tunnel))
        await self._follow()

    def stop(self) -> None:
        self._core.nudge(Attach(self.scope.realm, self.name, None))
        self._core.nudge(Conceal(self.scope.realm, self.name))

    async def handle(self, message: object) -> None:
        match message:
            case Written() | Merged():
                for errands in filter(None, (line.errands for line in self._lines.values())):
                    errands.handle_written(is_merge=isinstance(message, Merged))
            case Registered(subject) if subject == RELAYS:
                await self._follow()
            case StandingChanged():
                await self._follow()
            case CoreStarted() | Moved():
                self._core.nudge(Attach(self.scope.realm, self.name, self._tunnel))
                for line in self._lines.values():
                    line.reopen()
            case Explain():
                message.reply.give(self._report())
            case States():
                message.reply.give(list(map(_state, self._lines.values())))

    async def _follow(self) -> None:
        """Open and close lines, so that there is one to each of the gossip's relays."""
        old, urls = self._lines, await relays_of(self.scope)
        self._lines = {url: old.get(url) or self._open(url) for url in urls}
        for url in old.keys() - self._lines.keys():
            old[url].life.cancel()

    def _open(self, url: str) -> Line:
        line = Line(self.scope, url, self._tunnel, partial(expose, self.scope, self.name))
        self.nursery.start_soon(line.run)
        return line

    def _send(self, datagrams: list[bytes], to: Address) -> None:
        if shared := [line for line in self._lines.values() if to in line.peers]:
            min(shared, key=lambda line: line.doubted).send(datagrams, to)

    def _report(self) -> Report:
        states = list(map(_state, self._lines.values()))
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


def _state(line: Line) -> State:
    detail = line.trouble or f"connected, with {len(line.peers)} other node(s)"
    if line.errands and line.errands.refusal:
        detail += f"; {line.errands.refusal}"
    return State(line.url, not line.trouble, len(line.peers), detail)

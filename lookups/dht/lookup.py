"""The DHT lookup: every node announces under a key of the day, and dials whoever else has.

That is also the whole of hole punching. Each of two nodes behind NATs learns of the other from the
DHT and dials it; the first one's packets open its own NAT, and so the second one's get in.
"""

import math

import trio
from attrs import frozen

from gossip.actors.network.link import LinkDown, LinkUp
from gossip.actors.network.quic.core import Conceal, Core
from gossip.actors.scopes.news import CoreStarted, Found, Reachable
from gossip.actors.scopes.scopes import Node
from gossip.actors.scopes.search import AwaitSearch, Searcher
from gossip.lookups.dht.node import (
    Inspect,
    Mainline,
    MainlineStarted,
    Reflected,
    Searched,
    Standing,
    Watch,
)
from gossip.lookups.interfaces import expose
from gossip.lookups.lookup import Explain, Lookup, Report
from gossip.protocol.addresses import Address, kind_of, show_address
from gossip.protocol.keys.secret import Secret

_DAY = 86_400
_SKEW = 3600  # this near a change of key we use both, so clocks may be that far apart
_CHECK_KEYS = 600.0
_EAGER_AFTER_LOSS = 60.0  # a neighbour that has gone may be back at another address
# An announcement outlives its node, so we dial ever more rarely. A dial holds our NAT open for
# more than half of the longest pause, so those of two nodes always overlap.
_FIRST_PAUSE, _LONGEST_PAUSE = 8.0, 45.0
_MAX_SIGHTED = 256


def keys_at(secret: Secret, time: float) -> frozenset[bytes]:
    """Each gossip's day starts at a time of its own, so that not all announce at midnight."""
    time += int.from_bytes(secret.derive("dht day", size=4)) % _DAY
    days = (int(time + skew) // _DAY for skew in (-_SKEW, _SKEW))
    return frozenset(secret.derive("dht", str(day).encode(), 20) for day in days)


@frozen
class _Sighted:
    address: Address


type _News = CoreStarted | MainlineStarted | Reflected | Searched | LinkUp | LinkDown
type _Message = Explain | AwaitSearch | _Sighted | _News


class DhtLookup(Lookup[_Message], Searcher):
    name = "dht"
    hears = (CoreStarted, MainlineStarted, Reflected, Searched, LinkUp, LinkDown)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._mainline = node.home.need(Mainline)
        self._keys: frozenset[bytes] = frozenset()
        self._links: set[object] = set()
        self._dials: dict[Address, tuple[float, float]] = {}  # when next, and the pause after
        self._awaiting: list[AwaitSearch] = []
        self._eager_until = self._watch_at = -math.inf

    async def start(self) -> None:
        await expose(self.scope, self.name)
        self._watch()
        self.mailbox.nudge(Reflected())

    def stop(self) -> None:
        self._mainline.nudge(Watch(self._take, frozenset()))
        self.scope.home.address(Core).nudge(Conceal(self.scope.realm, self.name))

    async def handle(self, message: _Message) -> None:
        match message:
            case _Sighted(address):
                self._dial(address)
            case LinkUp(link) if kind_of(link.connection.address) == "direct":
                self._links.add(link)
                self._watch()
            case LinkDown(link) if link in self._links:
                self._links.discard(link)
                self._eager_until = trio.current_time() + _EAGER_AFTER_LOSS
                self._watch()
            case CoreStarted() | MainlineStarted():
                await self.start()
            case Reflected():
                for address in (await self._mainline.ask(Inspect(self._keys))).seen_as:
                    self.scope.announce(Reachable(address))
            case AwaitSearch():
                self._awaiting.append(message)
                await self._answer_if_searched()
            case Searched():
                await self._answer_if_searched()
            case Explain():
                message.reply.give(self._report(await self._mainline.ask(Inspect(self._keys))))

    def deadline(self) -> float:
        return self._watch_at

    async def on_deadline(self) -> None:
        self._watch()

    async def _answer_if_searched(self) -> None:
        if self._awaiting and not (await self._mainline.ask(Inspect(self._keys))).searching:
            while self._awaiting:
                self._awaiting.pop().reply.give(None)

    def _watch(self) -> None:
        now = trio.current_time()
        self._keys = keys_at(self.scope.secret, self.scope.home.clock())
        lately_lost = now < self._eager_until
        self._mainline.nudge(Watch(self._take, self._keys, lately_lost or not self._links))
        self._watch_at = self._eager_until if lately_lost else now + _CHECK_KEYS

    def _take(self, address: Address) -> None:
        self.mailbox.offer(_Sighted(address))

    def _dial(self, address: Address) -> None:
        now = trio.current_time()
        due, pause = self._dials.pop(address, (now, _FIRST_PAUSE))
        if now >= due:
            self.scope.announce(Found(address))
            due, pause = now + pause, min(2 * pause, _LONGEST_PAUSE)
        self._dials[address] = due, pause
        if len(self._dials) > _MAX_SIGHTED:
            del self._dials[next(iter(self._dials))]

    def _report(self, standing: Standing) -> Report:
        if not standing.nodes and not standing.routers:
            advice = "check that DNS works, or set dht_bootstrap in config.toml"
            return Report("has found no bootstrap host's address", advice, working=False)
        if not standing.holders:
            advice = "if this lasts, UDP is blocked here and only a relay will do: see --relay"
            tried = f"asked {standing.routers} bootstrap addresses; no node holds our announcement"
            return Report(tried, advice, working=False)
        seen_as = "".join(f" as {show_address(address)}" for address in standing.seen_as[:1])
        tried = f"announced on {standing.holders} nodes{seen_as}; found {len(self._dials)} others"
        if standing.symmetric:
            tried += "; this NAT is symmetric"
            advice = "a symmetric NAT reaches a member behind any other NAT only with --relay"
        elif self._dials:
            advice = "they may be offline; if not, a firewall or NAT is in the way: use --relay"
        else:
            advice = "check that a member's supervisor is running, with `gossip status` there"
        return Report(tried, advice)

"""The overlay: which links to keep.

A node has a few neighbours, with which it shares everything public. They are HyParView's active
view (Leitão, Pereira and Rodrigues, 2007): bounded, symmetric, and refilled only when one is lost.
A node that is short of them cannot be refused, and its host makes room by dropping another, so a
node that everyone joins through never fills up. The chart stands in for the passive view and its
shuffles: it already names every node that could be asked, at no idle cost.

Any other link is for an errand, such as direct mail or a blob, and closes when nobody needs it.
"""

import math
from random import Random

from attrs import define, field, frozen, validators

from gossip.protocol.addresses import Address, is_dialable, is_loopback, kind_of
from gossip.protocol.logs.exchange import NodeId
from gossip.protocol.mesh.address_book import AddressBook
from gossip.protocol.mesh.topology import MAX_ADDRESSES, Adjacencies, Topology
from gossip.protocol.tags import tagged

MAX_NEIGHBOURS = 7  # so up to eight nodes make a full mesh
MAX_ERRANDS = 96
LEASE = 30.0  # how long a link outlives the last need for it
_ENOUGH = 5  # the gap up to the most is room for newcomers, who then displace nobody
_SHORT = 3
_GRACE = 5.0  # for the other end to say what it wants a link for
_ASK_TIME = 5.0
_BRIDGE_TIME = 0.5  # for the chart to show what one bridge has joined, before building another
_LONGEST_REST = 60.0


@tagged("Propose")
@frozen
class Propose:
    """Be my neighbour."""

    urgent: bool


@tagged("Consent")
@frozen
class Consent:
    """A no also ends a neighbourhood."""

    yes: bool


@tagged("KeepLink")
@frozen
class KeepLink:
    """I still need this link."""


@tagged("SeenAt")
@frozen
class SeenAt:
    host: str = field(validator=validators.max_len(64))
    port: int


Message = Propose | Consent | KeepLink | SeenAt | Adjacencies


@frozen
class Send:
    node: NodeId
    message: Message


@frozen
class Dial:
    address: Address


@frozen
class Close:
    node: NodeId


@frozen
class Befriend:
    """A linked node has become a neighbour, or is one no longer."""

    node: NodeId
    is_neighbour: bool


type Action = Send | Dial | Close | Befriend


@define
class _Link:
    address: Address
    dialled: bool  # by us
    until: float
    kept: float = -math.inf


def is_relayed(address: Address) -> bool:
    return kind_of(address) == "relay"


class Overlay:
    def __init__(self, me: NodeId, random: Random, roams: bool) -> None:
        """Unless it `roams`, a node stays on loopback until a lookup or a link leads off it."""
        self._me, self._random, self.roams = me, random, roams
        self.topology, self._address_book = Topology(me), AddressBook(self._is_useful)
        self.neighbours = self.topology.neighbours
        self._links: dict[NodeId, _Link] = {}
        self._asked: dict[NodeId, tuple[float, bool]] = {}  # until when, and whether urgently
        self._resting: dict[NodeId, tuple[float, float]] = {}  # until when, and for how long
        self._needed: dict[NodeId, float] = {}  # being dialled, and until when the need lasts
        self._tend_at, self._bridge_at = math.inf, -math.inf
        self._out: list[Action] = []

    def is_online(self, node: NodeId) -> bool:
        return node in self.topology.online or node in self._links

    def handle_found(self, address: Address, node: NodeId | None, now: float) -> None:
        self.roams |= not is_loopback(address)
        self._address_book.handle_lead(address, node, now, eager=True)

    def handle_need(self, node: NodeId, now: float) -> None:
        if link := self._links.get(node):
            link.until = now + LEASE
            if now >= link.kept + LEASE / 3:
                link.kept = now
                self._out.append(Send(node, KeepLink()))
        elif node != self._me and node in self.topology.online:
            self._needed[node] = now + LEASE
            self._dial(node)

    def handle_dial_ended(self, address: Address, node: NodeId | None, now: float) -> None:
        self._address_book.handle_dial_ended(address, node, now)

    def handle_up(self, node: NodeId, address: Address, dialled: bool, now: float) -> None:
        """A link that replaces another takes over its part."""
        if node in self.neighbours:
            self._part(node, now)
            self._asked[node] = now + _ASK_TIME, True
        self._links[node] = _Link(address, dialled, now + _GRACE)
        self.roams |= not is_loopback(address)
        self._address_book.handle_lead(address, node, now, eager=False)
        self._resting.pop(node, None)
        if is_relayed(address):
            self._follow(node, now, eager=True)
        else:
            self._out.append(Send(node, SeenAt(*address)))
        if node in self._asked:
            self._out.append(Send(node, Propose(self._asked[node][1])))
        if self._needed.pop(node, now) > now:
            self.handle_need(node, now)
        self._tend_at = now

    def handle_down(self, node: NodeId, now: float) -> None:
        if self._links.pop(node, None) and node in self.neighbours:
            self._part(node, now)
            self._rest(node, now)
        self._address_book.handle_change(now)

    def handle_message(self, node: NodeId, message: Message, now: float) -> None:
        if not (link := self._links.get(node)):
            return  # we are closing it
        match message:
            case Adjacencies():
                self.topology.handle_entries(node, message, is_loopback(link.address), now)
            case Propose(urgent):
                self._consider(node, urgent, now)
            case Consent(True) if node in self._asked:
                self._befriend(node, now)
            case Consent(True) if node not in self.neighbours:
                self._out.append(Send(node, Consent(False)))
            case Consent(False):
                if node in self.neighbours:
                    self._part(node, now)
                self._rest(node, now)
            case KeepLink():
                link.until = now + LEASE
            case SeenAt(host, port):
                seen = host, port
                if is_dialable(seen) and is_loopback(seen) == is_loopback(link.address):
                    self.topology.handle_address(seen, now)

    def handle_timer(self, now: float) -> None:
        before = self.topology.online
        if (lost := self.topology.handle_timer(now)) is not None:
            # With no neighbour left there is nothing to lose by trying them all soon.
            for node in self._random.sample(list(lost), min(len(lost), 2 * MAX_NEIGHBOURS)):
                self._follow(node, now, eager=not self.neighbours)
            if self.topology.online != before:
                self._address_book.handle_change(now)
            self._tend_at = now
        if now >= self._tend_at:
            self._tend(now)
        self._address_book.handle_timer(now)

    def poll_actions(self) -> list[Action]:
        out, self._out = self._out, []
        out += [Send(*sent) for sent in self.topology.poll_sends() if sent[0] in self.neighbours]
        return out + [Dial(address) for address in self._address_book.poll_dials()]

    def poll_deadline(self) -> float:
        return min(self._tend_at, self.topology.poll_deadline(), self._address_book.poll_deadline())

    def _is_useful(self, address: Address, node: NodeId | None) -> bool:
        """Whether a lead may join us to more of the gossip, or get a link off its relay."""
        if node in self._links:
            return is_relayed(self._links[node].address) and not is_relayed(address)
        return node not in self.topology.online

    def _listed(self, node: NodeId) -> list[Address]:
        return [
            address
            for address in self.topology.addresses(node)
            if (is_dialable(address) or is_relayed(address))
            and (self.roams or is_loopback(address))
        ]

    def _follow(self, node: NodeId, now: float, eager: bool) -> None:
        for address in self._listed(node):
            self._address_book.handle_lead(address, node, now, eager)

    def _dial(self, node: NodeId) -> None:
        self._address_book.dial(
            self._listed(node) + self._address_book.addresses(node)[:MAX_ADDRESSES]
        )

    def _consider(self, node: NodeId, urgent: bool, now: float) -> None:
        has_room = len(self.neighbours) + len(self._asked) < MAX_NEIGHBOURS
        yes = urgent or has_room or node in self._asked or node in self.neighbours
        self._out.append(Send(node, Consent(yes)))
        if yes and node not in self.neighbours:
            self._befriend(node, now)

    def _befriend(self, node: NodeId, now: float) -> None:
        if len(self.neighbours) >= MAX_NEIGHBOURS:
            others = self._random.sample(list(self.neighbours), len(self.neighbours))
            spared = max(others, key=self.topology.degree)  # it will miss us least
            self._out.append(Send(spared, Consent(False)))
            self._part(spared, now)
            self._rest(spared, now)
        self._asked.pop(node, None)
        self._resting.pop(node, None)
        self._out.append(Befriend(node, True))
        self.topology.handle_befriended(node, now)

    def _part(self, node: NodeId, now: float) -> None:
        self.topology.handle_parted(node, now)
        self._out.append(Befriend(node, False))
        if link := self._links.get(node):
            link.until = max(link.until, now + _GRACE)
        self._tend_at = now

    def _rest(self, node: NodeId, now: float) -> None:
        """Ask others before asking this one again."""
        self._asked.pop(node, None)
        length = min(2 * self._resting.get(node, (now, 0.25))[1], _LONGEST_REST)
        self._resting[node] = now + length, length
        self._tend_at = now

    def _ask(self, node: NodeId, urgent: bool, now: float) -> None:
        self._asked[node] = now + _ASK_TIME, urgent
        if node in self._links:
            self._out.append(Send(node, Propose(urgent)))
        else:
            self._dial(node)

    def _is_free(self, node: NodeId, now: float) -> bool:
        taken = node == self._me or node in self.neighbours or node in self._asked
        return not taken and self._resting.get(node, (now,))[0] <= now

    def _tend(self, now: float) -> None:
        for node in [node for node, (until, _) in self._asked.items() if until <= now]:
            self._rest(node, now)
        self._resting = {n: rest for n, rest in self._resting.items() if self.is_online(n)}
        self._needed = {node: until for node, until in self._needed.items() if until > now}
        self._bridge(now)
        self._fill(now)
        errands = [n for n in self._links if n not in self.neighbours and n not in self._asked]
        errands.sort(key=lambda node: self._links[node].until, reverse=True)
        while errands and (len(errands) > MAX_ERRANDS or self._links[errands[-1]].until <= now):
            del self._links[errands[-1]]
            self._out.append(Close(errands.pop()))
        times = [self._bridge_at, *(self._links[node].until for node in errands[-1:])]
        times += [until for until, _ in (*self._asked.values(), *self._resting.values())]
        self._tend_at = min((at for at in times if at > now), default=math.inf)

    def _bridge(self, now: float) -> None:
        """A node that we have dialled and that is not on our chart is across a split."""
        for node, link in self._links.items():
            if link.dialled and node not in self.topology.online and self._is_free(node, now):
                if now >= self._bridge_at:
                    self._bridge_at = now + _BRIDGE_TIME
                    self._ask(node, True, now)

    def _fill(self, now: float) -> None:
        online = self.topology.online
        wanted = MAX_NEIGHBOURS if len(online) <= MAX_NEIGHBOURS + 1 else _ENOUGH
        if len(self.neighbours) + len(self._asked) >= min(wanted, len(online) - 1):
            return
        for node in self._random.sample(sorted(online), len(online)):
            if (count := len(self.neighbours) + len(self._asked)) >= wanted:
                break
            urgent = count < _SHORT
            if self._is_free(node, now) and (urgent or self.topology.degree(node) < MAX_NEIGHBOURS):
                self._ask(node, urgent, now)

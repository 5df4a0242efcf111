"""The chart: who is whose neighbour, and so who is online.

Each node floods an entry that lists its neighbours and addresses whenever they change, as in a
link-state routing protocol. Two nodes are joined if each lists the other, and a node is online if
a chain of joins leads to it. So a crashed node goes offline when its last neighbour drops it, one
bad link takes nobody offline, a partition is seen whole, and an idle gossip says nothing.
"""

import math
from collections.abc import Collection, Iterable

from attrs import evolve, frozen

from gossip.protocol.addresses import Address, is_loopback
from gossip.protocol.logs.exchange import NodeId
from gossip.protocol.tags import tagged

MAX_NODES = 4096
MAX_ADDRESSES = 6
_MAX_JUMP = 2**32  # so that no forged version is too high for its owner to outbid
_STALE = 60.0  # a node offline for this long is left out of what a new neighbour is told
_FORGOTTEN = 600.0
_LONGEST_BID = 5.0
_PACE = 0.001  # seconds for each node: a larger gossip gathers its changes for longer


@frozen
class Adjacency:
    """One node's entry in the chart."""

    node: NodeId
    version: int
    neighbours: tuple[NodeId, ...]
    addresses: tuple[Address, ...]

    def __attrs_post_init__(self) -> None:
        if (
            len(self.neighbours) > 16
            or len(self.addresses) > MAX_ADDRESSES
            or any(len(node) != 16 for node in (self.node, *self.neighbours))
            or any(len(host) > 64 for host, _ in self.addresses)
        ):
            raise ValueError("the chart entry is too large")


@tagged("Adjacencies")
@frozen
class Adjacencies:
    items: list[Adjacency]


class Topology:
    def __init__(self, me: NodeId) -> None:
        self._me = me
        self.entries = {me: Adjacency(me, 0, (), ())}
        self.neighbours: dict[NodeId, None] = {}
        self.online: frozenset[NodeId] = frozenset([me])
        self._addresses: dict[str, int] = {}
        self._lost: dict[NodeId, float] = {}  # since when each listed node has been offline
        self._fresh: dict[NodeId, NodeId] = {}  # entries to pass on, and who sent each
        self._publish_at = self._flood_at = self._survey_at = math.inf
        self._published = self._surveyed = -math.inf
        self._bids = 0
        self._out: list[tuple[NodeId, Adjacencies]] = []

    def handle_befriended(self, node: NodeId, now: float) -> None:
        self.neighbours[node] = None
        self._changed(now)
        recent = now - _STALE
        known = [
            entry
            for other, entry in self.entries.items()
            if self._lost.get(other, now) > recent or other == node
        ]
        self._out.append((node, Adjacencies(known)))

    def handle_parted(self, node: NodeId, now: float) -> None:
        del self.neighbours[node]
        self._changed(now)

    def handle_address(self, address: Address, now: float) -> None:
        """We may be dialled here. A NAT can show each peer a new port, so only a host is news."""
        host, port = address
        if self._addresses.pop(host, None) is None:
            self._changed(now)
        self._addresses[host] = port
        if len(self._addresses) > MAX_ADDRESSES:
            del self._addresses[next(iter(self._addresses))]

    def handle_entries(self, source: NodeId, message: Adjacencies, local: bool, now: float) -> None:
        """`local` says whether they came over loopback: another machine's is not ours."""
        entries = self.entries
        for new in message.items:
            old = entries.get(new.node)
            if old is new or (old and new.version < old.version):
                continue
            limit = (old.version if old else 0) + _MAX_JUMP
            if new.node == self._me:
                self._outbid(new, limit, now)
            elif new.version > old.version if old else len(entries) < MAX_NODES:
                if new.version > limit:
                    new = evolve(new, version=limit)
                if not local and any(map(is_loopback, new.addresses)):
                    remote = tuple(at for at in new.addresses if not is_loopback(at))
                    new = evolve(new, addresses=remote)
                entries[new.node], self._fresh[new.node] = new, source
        if self._fresh:
            self._flood_at = min(self._flood_at, now + self._pace / 4)
            self._survey_soon(now)

    def handle_timer(self, now: float) -> Collection[NodeId] | None:
        """If the chart was surveyed, returns the nodes newly found to be offline."""
        if now >= self._publish_at:
            self._publish_at, self._published, self._flood_at = math.inf, now, now
            version = self.entries[self._me].version + 1
            addresses = tuple(self._addresses.items())
            self.entries[self._me] = Adjacency(self._me, version, tuple(self.neighbours), addresses)
            self._fresh[self._me] = self._me
        lost = self._survey(now) if now >= self._survey_at else None
        if now >= self._flood_at:
            self._flood()
        return lost

    def poll_sends(self) -> list[tuple[NodeId, Adjacencies]]:
        out, self._out = self._out, []
        return out

    def poll_deadline(self) -> float:
        return min(self._publish_at, self._flood_at, self._survey_at)

    def addresses(self, node: NodeId) -> Iterable[Address]:
        return self.entries[node].addresses if node in self.entries else ()

    def degree(self, node: NodeId) -> int:
        return len(self.entries[node].neighbours) if node in self.entries else 0

    def joined_to(self, node: NodeId) -> list[NodeId]:
        if node == self._me:
            return list(self.neighbours)
        listed = self.entries[node].neighbours if node in self.entries else ()
        return [n for n in listed if n in self.entries and node in self.entries[n].neighbours]

    def hops(self) -> dict[NodeId, int]:
        """How many joins away each online node is."""
        entries, frontier = self.entries, list(self.neighbours)
        hops = {self._me: 0} | dict.fromkeys(frontier, 1)
        for node in frontier:  # it grows as it is walked
            for other in entries[node].neighbours if node in entries else ():
                if other not in hops and other in entries and node in entries[other].neighbours:
                    hops[other] = hops[node] + 1
                    frontier.append(other)
        return hops

    @property
    def _pace(self) -> float:
        return min(len(self.entries) * _PACE, 1.0)

    def _changed(self, now: float) -> None:
        self._publish_at = min(self._publish_at, max(now, self._published + self._pace))
        self._survey_soon(now)

    def _survey_soon(self, now: float) -> None:
        self._survey_at = min(self._survey_at, max(now, self._surveyed + self._pace))

    def _outbid(self, theirs: Adjacency, limit: int, now: float) -> None:
        """An entry in our name that we did not write: one from before a restart, or a forgery."""
        ours = self.entries[self._me]
        same = theirs.neighbours == ours.neighbours and {*theirs.addresses} <= {*ours.addresses}
        if theirs.version > ours.version or not same:
            self.entries[self._me] = evolve(ours, version=min(theirs.version, limit))
            # A twin of ours outbids us in turn, so each bid in a row waits for longer.
            self._bids = self._bids + 1 if now < self._published + _LONGEST_BID * 2 else 0
            rest = min(self._pace * 2 ** min(self._bids, 16), _LONGEST_BID)
            self._publish_at = min(self._publish_at, max(now, self._published + rest))
            self._survey_soon(now)

    def _flood(self) -> None:
        fresh, self._fresh, self._flood_at = self._fresh, {}, math.inf
        news = [(self.entries[n], source) for n, source in fresh.items() if n in self.entries]
        for node in self.neighbours:
            if items := [entry for entry, source in news if source != node]:
                self._out.append((node, Adjacencies(items)))

    def _survey(self, now: float) -> list[NodeId]:
        self._survey_at, self._surveyed = math.inf, now
        self.online = frozenset(self.hops())
        crowded = len(self.entries) >= MAX_NODES
        for node, since in list(self._lost.items()):
            if node in self.online:
                del self._lost[node]
                if since <= now - _STALE:  # newer neighbours were never told of it
                    self._fresh[node], self._flood_at = self._me, now
            elif crowded or since <= now - _FORGOTTEN:
                del self._lost[node], self.entries[node]
        lost = sorted(self.entries.keys() - self.online - self._lost.keys())
        self._lost.update(dict.fromkeys(lost, now))
        return lost

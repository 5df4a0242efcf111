"""The log exchange: neighbours tell each other how far they have each log, and ask for the rest.

That one conversation does broadcast, repair and backfill. For each log a node subscribes to one
neighbour, its source, which then sends it every batch. The other neighbours send only notes. When a
note shows that the source has fallen behind, or a much shorter path, the node switches. The
subscriptions form a tree per log (Leitão and others, "Epidemic Broadcast Trees", 2007).

Public logs pass only between neighbours, and direct logs over any link. Everything offered or sent
passes through `audience`, so backfill cannot leak what broadcast would not.
"""

import math
from collections.abc import Callable, Iterable

from attrs import define, evolve, field, frozen

from gossip.protocol.errors import Malformed
from gossip.protocol.logs.heads import Heads
from gossip.protocol.logs.log import PROFILE, START, Batch, Header, Log, LogId, Position
from gossip.protocol.logs.quota import MAX_LOGS, Quota
from gossip.protocol.logs.repair import Doubts, Watches
from gossip.protocol.tags import tagged

type NodeId = bytes
type Note = tuple[LogId, Position, bytes, int]  # a head, its mark, and how many hops it came

WINDOW = 1 << 20  # bytes sent to a neighbour that it has not yet dealt with
_NOTE_DELAY = 0.1  # notes only matter when something has failed, so they wait for company
_HEADS_PER_MESSAGE = 4096
_SHORTCUT = 2  # hops that a change of source must save, as fewer hops are not always faster
_MAX_HOPS = 64


@tagged("Digest")
@frozen
class Digest:
    """Opens the exchange of public logs or, with no value, ends it. Equal values, equal logs."""

    value: bytes | None


@tagged("Notes")
@frozen
class Notes:
    heads: list[Note]
    direct: bool = False
    complete: bool = False  # ends the opening list


@tagged("Want")
@frozen
class Want:
    """Send what follows these positions, and keep sending."""

    heads: list[tuple[LogId, Position]]


@tagged("Prune")
@frozen
class Prune:
    logs: list[LogId]


@frozen
class Carried:
    batch: Batch
    age: int  # ms that nodes have held it, each by its own clock
    since: Position | None = None  # if the sender lacks all that lies between there and here
    hops: int = 0  # from its author to the sender


@tagged("Batches")
@frozen
class Batches:
    items: list[Carried]


@tagged("Credit")
@frozen
class Credit:
    size: int


Message = Digest | Notes | Want | Prune | Batches | Credit


@frozen
class Send:
    node: NodeId
    message: Message


@frozen
class Read:
    """Fetch about `size` bytes of stored batches, and give them to `handle_read`."""

    node: NodeId
    cursors: list[tuple[LogId, Position]]
    size: int


@frozen
class Accepted:
    header: Header
    carried: Carried
    lost: int = 0  # entries before or in it that can no longer be had

    def written(self, now: float) -> float:
        """When, by our clock. It takes its carriers' word and its author's to make a batch old."""
        by_age, by_author = now - max(0, self.carried.age) / 1000, self.header.time / 1000
        return max(by_age, by_author) if by_author <= now else by_age


@define
class _Peer:
    ours: bytes | None = None  # the digests that have been sent each way, and still stand
    theirs: bytes | None = None
    opening: dict[LogId, Position] = field(factory=dict)  # what ours stood for, until theirs comes
    shares: bool = False  # both stand, so public logs pass
    introduced: bool = False  # we have its opening notes
    has: dict[LogId, Position] = field(factory=dict)
    feeds: dict[LogId, Position] = field(factory=dict)  # its subscriptions, and how far each is
    backlog: dict[LogId, None] = field(factory=dict)  # feeds that must be read from the store
    unnoted: dict[LogId, None] = field(factory=dict)
    window: int = WINDOW
    owed: int = 0


class Exchange:
    def __init__(
        self,
        gossip: bytes,
        heads: Heads,
        quota: Quota,
        audience: Callable[[Log, NodeId], bool],
        welcome: Callable[[Header, Batch], bool],
    ) -> None:
        self._gossip, self._audience, self._welcome = gossip, audience, welcome
        self._heads, self._quota, self._logs, self.head = heads, quota, heads.logs, heads.at
        self._peers: dict[NodeId, _Peer] = {}
        self._sources: dict[LogId, NodeId] = {}
        self._hops: dict[LogId, int] = {}
        self._watches, self._doubts = Watches(), Doubts()
        self._notes_at = math.inf
        self._forked: set[LogId] = set()
        self._forks: list[Log] = []
        self._late: list[Accepted] = []
        self._out: list[Send] = []

    def holders(self, log: LogId, position: Position) -> list[NodeId]:
        return [n for n, peer in self._peers.items() if peer.has.get(log, START) >= position]

    def furthest(self, log: LogId) -> Position:
        return max((peer.has.get(log, START) for peer in self._peers.values()), default=START)

    def in_step(self, node: NodeId) -> bool:
        """Whether we and this neighbour have the same public registers, such as the roster."""
        peer = self._peers.get(node)
        if peer is None or not peer.introduced or not peer.has.keys() <= self._logs.keys():
            return False
        public = (id for id, log in self._logs.items() if log.subject and not log.recipient)
        return all(peer.has.get(log) == self.head(log) for log in public)

    def handle_up(self, node: NodeId) -> None:
        peer = self._peers[node] = _Peer()
        self._note(node, peer, filter(self._heads.is_direct, self._logs))

    def handle_down(self, node: NodeId, now: float) -> None:
        if self._peers.pop(node, None):
            self._replace(node, lambda _: True, now)

    def handle_neighbour(self, node: NodeId, is_neighbour: bool, now: float) -> None:
        peer = self._peers[node]
        if is_neighbour != (peer.ours is not None):
            peer.opening = self._heads.public() if is_neighbour else {}
            peer.ours = self._heads.digest(peer.opening) if is_neighbour else None
            self._out.append(Send(node, Digest(peer.ours)))
            self._share(node, peer, now)

    def handle_message(self, node: NodeId, message: Message, now: float) -> list[Accepted]:
        """Returns batches to store. Report them to `handle_stored` before any other input."""
        peer = self._peers[node]
        match message:
            case Batches():
                return self._accept(node, peer, message.items, now)
            case Digest():
                peer.theirs = message.value
                self._share(node, peer, now)
            case Notes() if message.direct or peer.shares:
                peer.introduced |= message.complete
                self._hear(node, peer, message.heads, now)
            case Want():
                for log, position in message.heads:
                    if log in self._logs and self._is_for(self._logs[log], node, peer):
                        peer.feeds[log], peer.backlog[log] = position, None
            case Prune():
                for log in message.logs:
                    peer.backlog.pop(log, None)
                    if peer.feeds.pop(log, None) is not None:
                        self._note_later(peer, log, now)
            case Credit():
                peer.window = min(WINDOW, peer.window + message.size)
        return []

    def handle_carried(self, items: list[tuple[Header, Carried]]) -> list[Accepted]:
        """Verified batches that came by no link, in any order. Returns those to store."""
        accepted = []
        staged: dict[LogId, Position] = {}
        for header, carried in sorted(items, key=lambda item: item[0].last):
            if self._admits(header, carried) and (judged := self._judge(header, carried, staged)):
                accepted.append(self._stage(judged, staged))
        return accepted

    def handle_stored(self, stored: list[Accepted], now: float) -> None:
        """These batches, ours or a neighbour's, are committed, and so may travel."""
        for accepted in stored:
            header = accepted.header
            self._heads.move(header.log, header.last, accepted.carried.batch.mark)
        for node, peer in self._peers.items():
            items, urgent = [], {}
            for accepted in stored:
                header, log = accepted.header, accepted.header.log
                if not self._is_for(log, node, peer):
                    if log.recipient and log.node == node:
                        self._note_later(peer, log.id, now)  # so that its author can stop trying
                elif log.id not in peer.feeds or peer.has.get(log.id, START) >= header.last:
                    # A note cannot wait if it may be the only way that the neighbour will hear,
                    # or if a join is waiting for the roster to agree.
                    only_way = log.id not in peer.has or log.id not in self._sources
                    if only_way or (log.subject and not log.recipient):
                        urgent[log.id] = True
                    self._note_later(peer, log.id, now)
                elif peer.window > 0 and peer.feeds[log.id] == header.after:
                    peer.feeds[log.id] = header.last
                    peer.window -= accepted.carried.batch.size
                    carried, hops = accepted.carried, self._hops.get(log.id, 0)
                    items.append(Carried(carried.batch, carried.age, None, hops))
                else:
                    peer.backlog[log.id] = None
            if items:
                self._out.append(Send(node, Batches(items)))
            if urgent:
                self._note(node, peer, urgent)

    def handle_read(self, read: Read, found: list[tuple[LogId, Position, Carried]]) -> None:
        peer = self._peers[read.node]
        for log, last, carried in found:
            peer.feeds[log] = last
            peer.window -= carried.batch.size
            peer.backlog[log] = peer.backlog.pop(log)  # to the back, so that a flood starves nobody
        for log, _ in read.cursors:
            if not found or peer.feeds[log] >= self.head(log):
                del peer.backlog[log]
        if found:
            items = [evolve(carried, hops=self._hops.get(log, 0)) for log, _, carried in found]
            self._out.append(Send(read.node, Batches(items)))

    def handle_audience_change(self, recipient: bytes) -> None:
        """Offer a member's direct logs again, as it may have come or moved."""
        direct = [id for id, log in self._logs.items() if log.recipient == recipient]
        for node, peer in self._peers.items():
            self._note(node, peer, [log for log in direct if log not in peer.feeds])

    def handle_timer(self, now: float) -> None:
        if now >= self._notes_at:
            self._notes_at = math.inf
            for node, peer in self._peers.items():
                self._note(node, peer, list(peer.unnoted))
        for log, position, stalls in list(self._watches.poll_due(now)):
            self._repair(log, now, stalls + 1 if self.head(log) == position else 0)

    def poll_sends(self) -> list[Send]:
        out, self._out = self._out, []
        return out

    def poll_forks(self) -> list[Log]:
        """Logs whose author has just been caught signing two batches for one position."""
        forks, self._forks = self._forks, []
        return forks

    def poll_late(self) -> list[Accepted]:
        """Batches of epochs that our head has left. Only the store knows which of them are new."""
        late, self._late = self._late, []
        return late

    def poll_read(self) -> Read | None:
        """A backlog that has room to move. Profiles go first, so names precede their words."""
        for node, peer in self._peers.items():
            if peer.backlog and peer.window > 0:
                logs = sorted(peer.backlog, key=lambda log: self._logs[log].subject != PROFILE)
                cursors = [(log, peer.feeds[log]) for log in logs[:256]]
                return Read(node, cursors, min(peer.window, WINDOW // 4))
        return None

    def poll_deadline(self) -> float:
        return min(self._notes_at, self._watches.poll_deadline())

    def _is_for(self, log: Log, node: NodeId, peer: _Peer) -> bool:
        return (peer.shares or bool(log.recipient)) and self._audience(log, node)

    def _share(self, node: NodeId, peer: _Peer, now: float) -> None:
        """Start or stop passing public logs. Each end hears from its overlay in its own time."""
        shared, peer.shares = peer.shares, peer.ours is not None and peer.theirs is not None
        if peer.shares and not shared:
            if peer.ours == peer.theirs:
                peer.has.update(peer.opening)
            peer.opening = {}
            news = [log for log, at in self._heads.public().items() if peer.has.get(log) != at]
            self._note(node, peer, news)
            self._out.append(Send(node, Notes([], complete=True)))
        elif shared and not peer.shares:
            is_direct, peer.introduced = self._heads.is_direct, False
            for table in (peer.has, peer.feeds, peer.backlog):
                for log in [log for log in table if not is_direct(log)]:
                    del table[log]
            self._replace(node, lambda log: not is_direct(log), now)

    def _accept(
        self, node: NodeId, peer: _Peer, items: list[Carried], now: float
    ) -> list[Accepted]:
        accepted = []
        staged: dict[LogId, Position] = {}
        for carried in items:
            peer.owed += carried.batch.size
            header = carried.batch.verify(self._gossip)
            log = header.log.id
            if not self._admits(header, carried):
                peer.has.pop(log, None)
                self._sources.pop(log, None)
                self._out.append(Send(node, Prune([log])))
                continue
            if header.log.recipient or peer.shares:
                self._learn(peer, log, header.last)
            if header.last > self.head(log):
                self._watches.watch(log, self.head(log), now)  # it may be out of turn, or unstored
            if not (judged := self._judge(header, carried, staged)):
                continue
            doubtful = judged.lost or self._is_nameless(header.log, staged)
            if not doubtful or not (ask := self._doubts.hear(log, node, self._ahead(log), now)):
                self._hops[log] = min(max(carried.hops, 0) + 1, _MAX_HOPS)
                accepted.append(self._stage(judged, staged))
            elif ask != node:
                self._subscribe(ask, [log])
        if peer.owed >= WINDOW // 4:
            self._out.append(Send(node, Credit(peer.owed)))
            peer.owed = 0
        return accepted

    def _is_nameless(self, log: Log, staged: dict[LogId, Position]) -> bool:
        """Whether a log's first words have overtaken the profile that says whose they are."""
        if log.id in self._logs or log.id in staged or log.subject:
            return False
        return log.profile.id not in self._logs and log.profile.id not in staged

    def _admits(self, header: Header, carried: Carried) -> bool:
        batch = carried.batch
        return not self._quota.objection(header.log, batch.size) and self._welcome(header, batch)

    def _judge(
        self, header: Header, carried: Carried, staged: dict[LogId, Position]
    ) -> Accepted | None:
        log = header.log
        if log.id not in staged and self._heads.is_fork(header, carried.batch):
            self._forks += [] if log.id in self._forked else [log]
            self._forked.add(log.id)
        head = staged.get(log.id) or self.head(log.id)
        if header.epoch < head.epoch and not log.subject and carried.batch.payload:
            self._late.append(Accepted(header, carried))
        skipped = header.after > head and not log.subject
        if header.last <= head or (skipped and (carried.since is None or carried.since > head)):
            return None
        lost = max(header.after.number - head.number, 1) if skipped else 0
        return Accepted(header, carried, lost + (0 if carried.batch.payload else header.count))

    def _stage(self, accepted: Accepted, staged: dict[LogId, Position]) -> Accepted:
        log = accepted.header.log
        staged[log.id] = accepted.header.last
        self._quota.count(log, accepted.carried.batch.size)
        self._doubts.settle(log.id)
        return accepted

    def _hear(self, node: NodeId, peer: _Peer, heads: list[Note], now: float) -> None:
        wanted = []
        for log, position, mark, hops in heads:
            self._learn(peer, log, position)
            head, known = self.head(log), self._logs.get(log)
            if known and known.recipient and self._audience(known, node):
                continue  # its recipient says how far it has got
            if known and position == head and mark != self._heads.marks[log]:
                if log not in self._forked:  # a note is unsigned, so ask for the proof
                    self._out.append(Send(node, Want([(log, Position(head[0], head[1] - 1))])))
            elif (known and known.node == node) or (log not in self._sources and position > head):
                wanted.append(log)
            elif position >= head and 0 < hops < self._hops.get(log, 0) + 1 - _SHORTCUT:
                self._hops[log] = hops + 1
                wanted.append(log)
            if position > head:
                self._watches.watch(log, head, now)
        self._subscribe(node, [log for log in wanted if self._sources.get(log) != node])

    def _learn(self, peer: _Peer, log: LogId, position: Position) -> None:
        if len(log) != 16 or (log not in peer.has and len(peer.has) >= 2 * MAX_LOGS):
            raise Malformed("the neighbour offers more logs than we keep")
        peer.has[log] = max(position, peer.has.get(log, START))
        if log in peer.feeds:
            peer.feeds[log] = max(position, peer.feeds[log])

    def _ahead(self, log: LogId) -> list[NodeId]:
        head = self.head(log)
        return [node for node, peer in self._peers.items() if peer.has.get(log, START) > head]

    def _replace(self, node: NodeId, which: Callable[[LogId], bool], now: float) -> None:
        for log in [log for log, source in self._sources.items() if source == node and which(log)]:
            del self._sources[log]
            self._repair(log, now, stalls=1)

    def _repair(self, log: LogId, now: float, stalls: int) -> None:
        """If neighbours have more of the log and it is not moving, ask the next of them."""
        if ahead := self._ahead(log):
            self._watches.watch(log, self.head(log), now, stalls)
            if stalls:
                source = self._sources.get(log)
                turn = ahead.index(source) + 1 if source in ahead else 0
                self._subscribe(ahead[turn % len(ahead)], [log])
        else:
            self._doubts.settle(log)

    def _subscribe(self, node: NodeId, logs: list[LogId]) -> None:
        for log in logs:
            if (source := self._sources.get(log, node)) != node:
                self._out.append(Send(source, Prune([log])))
            self._sources[log] = node
        if logs:
            self._out.append(Send(node, Want([(log, self.head(log)) for log in logs])))

    def _note_later(self, peer: _Peer, log: LogId, now: float) -> None:
        peer.unnoted[log] = None
        self._notes_at = min(self._notes_at, now + _NOTE_DELAY)

    def _note(self, node: NodeId, peer: _Peer, logs: Iterable[LogId]) -> None:
        notes: dict[bool, list[Note]] = {}
        for id in logs:
            log = self._logs[id]
            peer.unnoted.pop(id, None)
            if self._is_for(log, node, peer) or (log.recipient and log.node == node):
                note = id, self.head(id), self._heads.marks[id], self._hops.get(id, 0)
                notes.setdefault(bool(log.recipient), []).append(note)
        for direct, heads in notes.items():
            for at in range(0, len(heads), _HEADS_PER_MESSAGE):
                self._out.append(Send(node, Notes(heads[at : at + _HEADS_PER_MESSAGE], direct)))

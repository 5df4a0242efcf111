"""The log exchange: neighbours tell each other how far they have each log, and ask for the rest.

That one conversation does broadcast, repair and backfill. For each log a node subscribes to one
neighbour, its source, which then sends it every batch. The other neighbours send only notes. When a
note shows that the source has fallen behind, the node switches. The subscriptions form a tree per
log (Leitão, Pereira and Rodrigues, "Epidemic Broadcast Trees", 2007).

Everything offered or sent passes through `audience`, so backfill cannot leak what broadcast would
not.
"""

import math
from collections.abc import Callable, Iterable

from attrs import define, field, frozen

from gossip.protocol.cipher import digest
from gossip.protocol.errors import Malformed
from gossip.protocol.log import START, Batch, Header, Log, LogId, Position

NodeId = bytes

WINDOW = 1 << 20  # bytes sent to a neighbour that it has not yet dealt with
MAX_LOGS = 100_000  # that we track for one neighbour
_NOTE_DELAY = 0.1  # notes only matter when something has failed, so they wait for company
_PATIENCE = 0.5  # how long a source may lag; a guess, above most paths' round trip
_HEADS_PER_MESSAGE = 4096


@frozen
class Digest:
    """Opens the exchange. If it matches, the two have the same public logs."""

    value: bytes


@frozen
class Notes:
    heads: list[tuple[LogId, Position]]
    complete: bool = False  # ends the opening list


@frozen
class Want:
    """Send what follows these positions, and keep sending."""

    heads: list[tuple[LogId, Position]]


@frozen
class Prune:
    logs: list[LogId]


@frozen
class Carried:
    batch: Batch
    age: int  # ms that nodes have held it, each by its own clock
    since: Position | None = None  # if the sender lacks all that lies between there and here


@frozen
class Batches:
    items: list[Carried]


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


@define
class _Neighbour:
    opening: dict[LogId, Position] | None  # what our digest stood for, until theirs arrives
    has: dict[LogId, Position] = field(factory=dict)
    feeds: dict[LogId, Position] = field(factory=dict)  # its subscriptions, and how far each is
    backlog: dict[LogId, None] = field(factory=dict)  # feeds that must be read from the store
    refused: dict[LogId, Position] = field(factory=dict)  # offered, but not welcome
    unnoted: set[LogId] = field(factory=set)
    window: int = WINDOW
    owed: int = 0
    introduced: bool = False  # we have its opening notes


class Exchange:
    def __init__(
        self,
        gossip: bytes,
        heads: Iterable[tuple[Log, Position]],
        audience: Callable[[Log, NodeId], bool],
        welcome: Callable[[Log], bool],
    ) -> None:
        self._gossip, self._audience, self._welcome = gossip, audience, welcome
        self.logs: dict[LogId, Log] = {}
        self.heads: dict[LogId, Position] = {}
        for log, position in heads:
            self.logs[log.id], self.heads[log.id] = log, position
        self._neighbours: dict[NodeId, _Neighbour] = {}
        self._sources: dict[LogId, NodeId] = {}
        self._behind: dict[LogId, tuple[float, Position]] = {}  # when to look again, and from where
        self._notes_at = math.inf
        self._out: list[Send] = []

    def head(self, log: LogId) -> Position:
        return self.heads.get(log, START)

    def holders(self, log: LogId, position: Position) -> list[NodeId]:
        return [n for n, peer in self._neighbours.items() if peer.has.get(log, START) >= position]

    def in_step(self, node: NodeId) -> bool:
        """Whether we and this neighbour have the same public registers, such as the roster."""
        peer = self._neighbours.get(node)
        if peer is None or not peer.introduced or not peer.has.keys() <= self.heads.keys():
            return False
        public = (id for id, log in self.logs.items() if log.subject and not log.recipient)
        return all(peer.has.get(log) == self.heads[log] for log in public)

    def handle_up(self, node: NodeId) -> None:
        public = {id: at for id, at in self.heads.items() if not self.logs[id].recipient}
        self._neighbours[node] = _Neighbour(public)
        self._out.append(Send(node, Digest(_digest(public))))

    def handle_down(self, node: NodeId, now: float) -> None:
        self._neighbours.pop(node, None)
        for log in [log for log, source in self._sources.items() if source == node]:
            del self._sources[log]
            self._repair(log, now)

    def handle_message(self, node: NodeId, message: Message, now: float) -> list[Accepted]:
        """Returns batches to store. Report them to `handle_stored` before any other input."""
        peer = self._neighbours[node]
        match message:
            case Batches():
                return self._accept(node, peer, message.items, now)
            case Digest() if peer.opening is not None:
                if message.value == _digest(peer.opening):
                    peer.has.update(peer.opening)
                peer.opening = None
                news = [log for log, at in self.heads.items() if peer.has.get(log) != at]
                self._note(node, peer, news, complete=True)
            case Notes():
                peer.introduced |= message.complete
                self._hear(node, peer, message.heads, now)
            case Want():
                for log, position in message.heads:
                    if log in self.logs and self._audience(self.logs[log], node):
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
        staged: dict[LogId, Position] = {}
        ordered = sorted(items, key=lambda item: item[0].last)
        judged = (self._judge(*item, staged) for item in ordered if self._welcome(item[0].log))
        return list(filter(None, judged))

    def handle_welcome_change(self, now: float) -> None:
        """Ask again for the logs that were turned away."""
        for node, peer in self._neighbours.items():
            refused, peer.refused = peer.refused, {}
            self._hear(node, peer, list(refused.items()), now)

    def handle_stored(self, stored: list[Accepted], now: float) -> None:
        """These batches, ours or a neighbour's, are committed, and so may travel."""
        for accepted in stored:
            log = accepted.header.log
            self.logs[log.id], self.heads[log.id] = log, accepted.header.last
        for node, peer in self._neighbours.items():
            items, urgent = [], set()
            for accepted in stored:
                header, log = accepted.header, accepted.header.log
                if not self._audience(log, node):
                    continue
                if log.id not in peer.feeds or peer.has.get(log.id, START) >= header.last:
                    # A note cannot wait if it may be the only way that the neighbour will hear,
                    # or if a join is waiting for the roster to agree.
                    only_way = log.id not in peer.has or log.id not in self._sources
                    if only_way or (log.subject and not log.recipient):
                        urgent.add(log.id)
                    self._note_later(peer, log.id, now)
                elif peer.window > 0 and peer.feeds[log.id] == header.after:
                    peer.feeds[log.id] = header.last
                    peer.window -= accepted.carried.batch.size
                    items.append(Carried(accepted.carried.batch, accepted.carried.age))
                else:
                    peer.backlog[log.id] = None
            if items:
                self._out.append(Send(node, Batches(items)))
            if urgent and peer.opening is None:
                self._note(node, peer, urgent)

    def handle_read(self, read: Read, found: list[tuple[LogId, Position, Carried]]) -> None:
        peer = self._neighbours[read.node]
        for log, last, carried in found:
            peer.feeds[log] = last
            peer.window -= carried.batch.size
        for log, _ in read.cursors:
            if not found or peer.feeds[log] >= self.heads[log]:
                del peer.backlog[log]
        if found:
            self._out.append(Send(read.node, Batches([carried for _, _, carried in found])))

    def handle_audience_change(self, now: float) -> None:
        """Offer direct logs again, as their recipients may have come or moved."""
        direct = [id for id, log in self.logs.items() if log.recipient]
        for node, peer in self._neighbours.items():
            if peer.opening is None:
                self._note(node, peer, [log for log in direct if log not in peer.feeds])

    def handle_timer(self, now: float) -> None:
        if now >= self._notes_at:
            self._notes_at = math.inf
            for node, peer in self._neighbours.items():
                if peer.opening is None:
                    self._note(node, peer, list(peer.unnoted))
        for log, (at, position) in list(self._behind.items()):
            if now >= at:
                del self._behind[log]
                self._repair(log, now, stalled=self.head(log) == position)

    def poll_sends(self) -> list[Send]:
        out, self._out = self._out, []
        return out

    def poll_read(self) -> Read | None:
        """A backlog that has room to move. Registers go first, so names precede their words."""
        for node, peer in self._neighbours.items():
            if peer.backlog and peer.window > 0:
                logs = sorted(peer.backlog, key=lambda log: not self.logs[log].subject)
                cursors = [(log, peer.feeds[log]) for log in logs[:256]]
                return Read(node, cursors, min(peer.window, WINDOW // 4))
        return None

    def poll_deadline(self) -> float:
        return min(self._notes_at, next(iter(self._behind.values()), (math.inf,))[0])

    def _accept(
        self, node: NodeId, peer: _Neighbour, items: list[Carried], now: float
    ) -> list[Accepted]:
        accepted = []
        staged: dict[LogId, Position] = {}
        for carried in items:
            peer.owed += carried.batch.size
            header = carried.batch.verify(self._gossip)
            log, last = header.log, header.last
            if not self._welcome(log):
                peer.has.pop(log.id, None)
                if len(peer.refused) < MAX_LOGS:
                    peer.refused[log.id] = last
                self._sources.pop(log.id, None)
                self._out.append(Send(node, Prune([log.id])))
                continue
            self._learn(peer, log.id, last)
            if last > self.head(log.id):
                self._watch(log.id, now)  # in case it is out of turn, or cannot be stored
            if judged := self._judge(header, carried, staged):
                accepted.append(judged)
        if peer.owed >= WINDOW // 4:
            self._out.append(Send(node, Credit(peer.owed)))
            peer.owed = 0
        return accepted

    def _judge(
        self, header: Header, carried: Carried, staged: dict[LogId, Position]
    ) -> Accepted | None:
        log = header.log
        head = staged.get(log.id) or self.head(log.id)
        skipped = header.after > head and not log.subject
        if header.last <= head or (skipped and (carried.since is None or carried.since > head)):
            return None
        lost = max(header.after.number - head.number, 1) if skipped else 0
        staged[log.id] = header.last
        return Accepted(header, carried, lost + (0 if carried.batch.payload else header.count))

    def _hear(
        self, node: NodeId, peer: _Neighbour, heads: list[tuple[LogId, Position]], now: float
    ) -> None:
        wanted = []
        for log, position in heads:
            self._learn(peer, log, position)
            is_author = log in self.logs and self.logs[log].node == node
            if is_author or (log not in self._sources and position > self.head(log)):
                wanted.append(log)
            if position > self.head(log):
                self._watch(log, now)
        self._subscribe(node, [log for log in wanted if self._sources.get(log) != node])

    def _learn(self, peer: _Neighbour, log: LogId, position: Position) -> None:
        if len(log) != 16 or (log not in peer.has and len(peer.has) >= MAX_LOGS):
            raise Malformed("the neighbour offers more logs than we keep")
        peer.has[log] = max(position, peer.has.get(log, START))
        if log in peer.feeds:
            peer.feeds[log] = max(position, peer.feeds[log])

    def _watch(self, log: LogId, now: float) -> None:
        self._behind.setdefault(log, (now + _PATIENCE, self.head(log)))

    def _repair(self, log: LogId, now: float, stalled: bool = True) -> None:
        """If neighbours have more of the log and it is not moving, ask the next of them."""
        head = self.head(log)
        ahead = [n for n, peer in self._neighbours.items() if peer.has.get(log, START) > head]
        if ahead:
            self._watch(log, now)
            if stalled:
                source = self._sources.get(log)
                turn = ahead.index(source) + 1 if source in ahead else 0
                self._subscribe(ahead[turn % len(ahead)], [log])

    def _subscribe(self, node: NodeId, logs: list[LogId]) -> None:
        for log in logs:
            if (source := self._sources.get(log, node)) != node:
                self._out.append(Send(source, Prune([log])))
            self._sources[log] = node
        if logs:
            self._out.append(Send(node, Want([(log, self.head(log)) for log in logs])))

    def _note_later(self, peer: _Neighbour, log: LogId, now: float) -> None:
        peer.unnoted.add(log)
        self._notes_at = min(self._notes_at, now + _NOTE_DELAY)

    def _note(
        self, node: NodeId, peer: _Neighbour, logs: Iterable[LogId], complete: bool = False
    ) -> None:
        peer.unnoted.difference_update(logs)
        heads = [(log, self.heads[log]) for log in logs if self._audience(self.logs[log], node)]
        for at in range(0, len(heads), _HEADS_PER_MESSAGE):
            self._out.append(Send(node, Notes(heads[at : at + _HEADS_PER_MESSAGE])))
        if complete:
            self._out.append(Send(node, Notes([], complete=True)))


def _digest(heads: dict[LogId, Position]) -> bytes:
    lines = (b"%s%d.%d;" % (log, *position) for log, position in sorted(heads.items()))
    return digest(b"".join(lines), 16)

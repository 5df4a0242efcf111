"""How far a node has each log, and whether a batch contradicts that."""

from collections.abc import Iterable, Mapping

from gossip.protocol.cipher import digest
from gossip.protocol.logs.log import START, Batch, Header, Log, LogId, Position


class Heads:
    def __init__(self, heads: Iterable[tuple[Log, Position, bytes]]) -> None:
        self.logs: dict[LogId, Log] = {}
        self.positions: dict[LogId, Position] = {}
        self.marks: dict[LogId, bytes] = {}  # of the batch at each head
        self.floors: dict[LogId, int] = {}  # of our logs: the epoch of a rival writer
        for head in heads:
            self.move(*head)

    def at(self, log: LogId) -> Position:
        return self.positions.get(log, START)

    def is_open(self, log: LogId, epoch: int) -> bool:
        """Whether we may go on writing a log in an epoch of ours."""
        return epoch >= self.at(log).epoch and epoch > self.floors.get(log, 0)

    def latest_epoch(self, log: LogId) -> int:
        return max(self.at(log).epoch, self.floors.get(log, 0))

    def move(self, log: Log, position: Position, mark: bytes) -> None:
        id = log.id
        self.logs[id], self.positions[id], self.marks[id] = log, position, mark

    def is_direct(self, log: LogId) -> bool:
        return log in self.logs and bool(self.logs[log].recipient)

    def public(self) -> dict[LogId, Position]:
        return {id: at for id, at in self.positions.items() if not self.logs[id].recipient}

    def digest(self, positions: Mapping[LogId, Position]) -> bytes:
        ordered = sorted(positions.items())
        return digest(b"".join(b"%s%s%d.%d;" % (id, self.marks[id], *at) for id, at in ordered), 16)

    def is_fork(self, header: Header, batch: Batch) -> bool:
        """Whether this batch and the one at our head show that a position was signed twice."""
        id = header.log.id
        if id not in self.logs:
            return False
        head, mark = self.positions[id], self.marks[id]
        if header.after == head:
            return header.previous != mark
        if header.last == head:
            return batch.mark != mark
        return header.epoch == head.epoch and header.after < head < header.last

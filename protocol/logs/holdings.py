"""Which of a log's entries a node holds. Its head says that only of a log with one branch.

An epoch has one writer, and is taken from its start. So the last position in each says it all.
"""

from collections.abc import Iterable
from itertools import islice

from attrs import frozen

from gossip.protocol.logs.log import START, Header, Position, Span

MAX_EPOCHS = 64  # about 12 bytes each in a receipt, and one for each start of a writer that wrote


@frozen
class Holdings:
    ends: list[Position]  # of each epoch, latest first
    floor: Position = START  # nothing is said of what lies up to here, as it has expired

    @classmethod
    def of(cls, ends: Iterable[Position], floor: Position) -> Holdings:
        latest = list(islice(ends, MAX_EPOCHS + 1))
        return cls(latest[:MAX_EPOCHS], max([floor, *latest[MAX_EPOCHS:]]))

    def with_ends(self, ends: Iterable[Position]) -> Holdings:
        furthest = dict(sorted([*self.ends, *ends]))
        return Holdings.of(map(Position._make, reversed(furthest.items())), self.floor)

    def lacks(self, other: Holdings) -> list[Position]:
        """The ends of those epochs of which the other has more."""
        ours = dict(self.ends)
        ends = other.ends[:MAX_EPOCHS]
        return [end for end in ends if end > self.floor and end.number > ours.get(end.epoch, 0)]

    def passed_over(self, other: Holdings) -> list[Span]:
        """The stretches that the other has, and that our head has gone past, earliest first."""
        ours, floor = dict(self.ends), max(self.floor, other.floor)
        head = max(ours, default=0)
        return sorted(
            Span(max(Position(end.epoch, ours.get(end.epoch, 0)), floor), end)
            for end in self.lacks(other)
            if end.epoch < head and end > floor
        )


def fills_in(header: Header, before: Position, floor: Position) -> bool:
    """Whether a batch that is behind our head is new to us, and in its turn.

    `before` is the last position that we hold up to the batch's own.
    """
    first = Position(header.epoch, header.after.number + 1)
    return floor < first and header.after <= before < first

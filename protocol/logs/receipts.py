"""What a reader tells an author: how far it has a log, and which stretches it never saw."""

from collections.abc import Iterable
from typing import NamedTuple

from attrs import field, frozen

from gossip.protocol.logs.log import START, LogId, Position

MAX_SPANS = 8  # keeps a receipt for an author's two logs well under a kilobyte


class Span(NamedTuple):
    after: Position
    last: Position

    @classmethod
    def of(cls, epoch: int, number: int) -> Span:
        """One entry."""
        return cls(Position(epoch, number - 1), Position(epoch, number))

    def holds(self, position: Position) -> bool:
        return self.after < position <= self.last


@frozen
class Receipt:
    """How far a reader has one of the recipient's logs on disk, and how far it has read it."""

    log: LogId
    stored: Position
    read: Position
    missed: list[Span] = field(factory=list)  # never read, wherever `read` stands
    mark: bytes = b""  # of the batch at `stored`
    left: Position = START  # the last head that the reader left for another branch


def joined(spans: Iterable[Span]) -> list[Span]:
    """A few spans that cover all these. If there are too many, the oldest become one."""
    runs: list[Span] = []
    for span in sorted(spans):
        if runs and span.after.number <= runs[-1].last.number:
            runs[-1] = Span(runs[-1].after, max(runs[-1].last, span.last))
        else:
            runs.append(span)
    if (spare := len(runs) - MAX_SPANS) > 0:
        runs[: spare + 1] = [Span(runs[0].after, runs[spare].last)]
    return runs

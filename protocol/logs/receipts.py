"""What a reader tells an author: how far it has a log, and which stretches it never saw."""

from collections.abc import Iterable

from attrs import field, frozen

from gossip.protocol.logs.holdings import Holdings
from gossip.protocol.logs.log import START, LogId, Position, Span

MAX_SPANS = 8  # about 200 bytes in a receipt


@frozen
class Receipt:
    """How far a reader has one of the recipient's logs on disk, and how far it has read it."""

    log: LogId
    stored: Position
    read: Position
    missed: list[Span] = field(factory=list)  # never read, wherever `read` stands
    mark: bytes = b""  # of the batch at `stored`
    left: Position = START  # the last head that the reader left for another branch
    holdings: Holdings | None = None  # release 0.1.0 sends none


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

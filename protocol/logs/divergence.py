"""Two writers for one log: a home that was restored from a backup, or one that was copied.

A reader takes any batch that is ahead of its head, and ignores the rest. So when a log has two
branches, a reader on the later one passes over what the other wrote. A clock cannot prevent that,
since either writer's may be wrong. Instead the writer that was overtaken finds out, from its
readers' notes and receipts. It then sends again, at a position past its rival's, each entry that
some addressee has not confirmed. An entry that is sent again names its first position, so it keeps
its id, and a reader that has it already files it no second time.

The reader may have been restored or copied too, and then its old receipts prove nothing. So each
receipt also says what the reader holds (`holdings.py`). The writer sends again whatever it has that
the reader has passed over, and asks its neighbours for any broadcast that it has lost itself.
"""

import math
from collections.abc import Iterable

from attrs import define, evolve, field, frozen

from gossip.protocol.logs.exchange import Note, Want
from gossip.protocol.logs.heads import Heads
from gossip.protocol.logs.holdings import Holdings
from gossip.protocol.logs.log import START, Header, Log, LogId, Position
from gossip.protocol.logs.receipts import Receipt

_MAX_EPOCH = 2**56  # no clock reaches this, and there is room to go past it
_FIRST_REST, _LONGEST_REST, _CALM = 0.05, 60.0, 600.0
_ASKS, _ASK_REST = 3, 5.0


@frozen
class Divergence:
    """What a node remembers of one log's branches. Most logs never have any."""

    left: Position = START  # the last head that we left for another branch
    claimed: Position = START  # of our own log: how far another writer is known to have got
    settled: Position = START  # all of ours up to here is confirmed, or has been sent again
    doubted: Position | None = None  # ours after here must be sent again, even if it is confirmed
    elsewhere: Holdings = field(factory=lambda: Holdings([]))  # what readers had, and we had not

    @property
    def is_due(self) -> bool:
        return self.claimed > self.settled or self.doubted is not None

    def doubt(self, after: Position) -> Divergence:
        return evolve(self, doubted=min(after, self.doubted or after))

    def start_of_repeat(self, confirmed: Position) -> Position:
        return min(confirmed, self.doubted or confirmed)

    def settle(self, claimed: Position) -> Divergence:
        return evolve(self, settled=claimed, doubted=None)

    def compare(self, ours: Holdings, theirs: Holdings) -> Divergence:
        """Remember the broadcasts of ours that a reader has and we lack."""
        noted = evolve(self, elsewhere=self.elsewhere.with_ends(ours.lacks(theirs)))
        return noted.doubt(ours.ends[0]) if noted != self and ours.passed_over(theirs) else noted

    def claim(self, position: Position) -> Divergence:
        is_sound = position.epoch < _MAX_EPOCH
        return evolve(self, claimed=max(self.claimed, position)) if is_sound else self

    def leave(self, head: Position, header: Header, is_ours: bool) -> Divergence:
        """We have taken a batch that `branches` off."""
        left = evolve(self, left=head)
        return left.claim(header.last) if is_ours else left

    def hear(self, receipt: Receipt, is_held: bool, is_direct: bool) -> Divergence:
        """`is_held` says whether we have the very batch that the receipt has got to.

        A public log's other branch comes to us like any batch, and may turn out to follow ours.
        """
        heard = self.claim(receipt.left)
        return heard.claim(receipt.stored) if is_direct and not is_held else heard


def branches(header: Header, head: Position, mark: bytes) -> bool:
    """Whether a batch that is ahead of our head follows something other than that head."""
    if header.log.subject or header.after > head:
        return False
    return (header.after, header.previous) != (head, mark)


def claims(notes: Iterable[Note], heads: Heads, me: bytes) -> list[tuple[Log, Position]]:
    """The notes that show one of our direct logs or registers where we never put it."""
    return [
        (log, position)
        for id, position, mark, _ in notes
        if (log := heads.logs.get(id)) and log.node == me and (log.recipient or log.subject)
        if position > heads.at(id) or (position == heads.at(id) and mark != heads.marks[id])
    ]


@define
class Inquiry:
    """Asking the neighbours for our own lost broadcasts. Each new neighbour starts it afresh."""

    at: float = math.inf
    _wanted: dict[LogId, Position] = field(factory=dict)
    _asks_left: int = 0

    def handle_record(self, log: LogId, record: Divergence, ours: Holdings, now: float) -> None:
        before = self._wanted.pop(log, None)
        if lost := ours.passed_over(record.elsewhere):
            self._wanted[log] = lost[0].after
            if lost[0].after != before:
                self.handle_neighbour(now)

    def handle_neighbour(self, now: float) -> None:
        if self._wanted:
            self.at, self._asks_left = now, _ASKS

    def poll_want(self, now: float) -> Want | None:
        if now < self.at:
            return None
        self._asks_left -= 1
        self.at = now + _ASK_REST if self._wanted and self._asks_left else math.inf
        return Want([*self._wanted.items()]) if self._wanted else None


@define
class Pace:
    """When to send again. It slows down, as anybody can claim that we have been overtaken."""

    at: float = math.inf
    _rest: float = _FIRST_REST
    _last: float = -math.inf

    def handle_due(self, now: float) -> None:
        self.at = min(self.at, max(now, self._last + self._rest))

    def handle_done(self, now: float) -> None:
        is_calm = now > self._last + _CALM
        self._rest = _FIRST_REST if is_calm else min(2 * self._rest, _LONGEST_REST)
        self.at, self._last = math.inf, now

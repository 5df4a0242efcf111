"""Two writers for one log: a home that was restored from a backup, or one that was copied.

A reader takes any batch that is ahead of its head, and ignores the rest. So when a log has two
branches, a reader on the later one passes over what the other wrote. A clock cannot prevent that,
since either writer's may be wrong. Instead the writer that was overtaken finds out, from its
readers' notes and receipts. It then sends again, at a position past its rival's, each entry that
some addressee has not confirmed. An entry that is sent again names its first position, so it keeps
its id, and a reader that has it already files it no second time.
"""

import math
from collections.abc import Iterable

from attrs import define, evolve, frozen

from gossip.protocol.logs.exchange import Note
from gossip.protocol.logs.heads import Heads
from gossip.protocol.logs.log import START, Header, Log, Position
from gossip.protocol.logs.receipts import Receipt

_MAX_EPOCH = 2**56  # no clock reaches this, and there is room to go past it
_FIRST_REST, _LONGEST_REST, _CALM = 0.05, 60.0, 600.0


@frozen
class Divergence:
    """What a node remembers of one log's branches. Most logs never have any."""

    left: Position = START  # the last head that we left for another branch
    claimed: Position = START  # of our own log: how far another writer is known to have got
    settled: Position = START  # all of ours up to here is confirmed, or has been sent again

    @property
    def is_due(self) -> bool:
        return self.claimed > self.settled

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

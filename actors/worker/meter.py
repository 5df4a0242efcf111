"""What one turn has spent, against what it may."""

from collections.abc import Callable

from gossip.protocol.work.budget import Budget
from gossip.protocol.work.usage import NOTHING, UNKNOWN, Price, TokenUsage


class Meter:
    """`left_for` says what may still be spent, given the turn's usage so far."""

    def __init__(
        self,
        left_for: Callable[[TokenUsage], Budget] = lambda usage: Budget(),
        price: Price | None = None,
        earlier: TokenUsage | None = None,
        on_change: Callable[[TokenUsage, TokenUsage], None] = lambda now, before: None,
    ) -> None:
        self._left_for, self.price, self._on_change = left_for, price, on_change
        self._earlier = earlier  # of the turn's processes that have ended
        self._current = NOTHING

    @property
    def usage(self) -> TokenUsage:
        return UNKNOWN if self._earlier is None else self._earlier + self._current

    @property
    def left(self) -> Budget:
        return self._left_for(self.usage)

    def begin_process(self) -> None:
        self._earlier, self._current = (self._earlier or NOTHING) + self._current, NOTHING

    def read(self, total: TokenUsage) -> None:
        """All that the current process has used. A later figure may correct an earlier one."""
        before = self._current
        self._current = self.price.apply(total) if self.price and total.tokens else total
        if self._current != before:
            self._on_change(self._current, before)

"""What one turn has spent, against what it may."""

from collections.abc import Callable

from gossip.protocol.work.budget import Budget
from gossip.protocol.work.usage import NOTHING, UNKNOWN, Price, TokenUsage


class Meter:
    def __init__(
        self,
        allowance: Budget | None = None,
        price: Price | None = None,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self.allowance, self.price = allowance or Budget(), price
        self._on_change = on_change
        self._earlier: TokenUsage | None = None  # of the turn's processes that have ended
        self._current: TokenUsage | None = None

    @property
    def usage(self) -> TokenUsage:
        if self._earlier is None and self._current is None:
            return UNKNOWN
        return (self._earlier or NOTHING) + (self._current or NOTHING)

    @property
    def left(self) -> Budget:
        return self.allowance.less(self.usage)

    def begin_process(self) -> None:
        self._earlier = (self._earlier or NOTHING) + (self._current or NOTHING)
        self._current = None

    def read(self, total: TokenUsage) -> None:
        """All that the current process has used. A later figure may correct an earlier one."""
        self._current = self.price.apply(total) if self.price else total
        self._on_change()

"""How much may be spent."""

from attrs import field, frozen
from attrs.validators import optional

from gossip.protocol.work.usage import SANE, TokenUsage


@frozen
class Budget:
    """None is no limit. Tokens of every kind count, cached ones too."""

    tokens: int | None = field(default=None, validator=optional(SANE))
    cost: float | None = field(default=None, validator=optional(SANE))

    @property
    def is_spent(self) -> bool:
        return self.tokens == 0 or (self.cost is not None and self.cost < 1e-9)

    def less(self, usage: TokenUsage) -> Budget:
        return Budget(
            None if self.tokens is None else max(self.tokens - usage.tokens, 0),
            None if self.cost is None else max(self.cost - usage.dollars, 0),
        )

    def within(self, other: Budget) -> Budget:
        return Budget(
            min((n for n in (self.tokens, other.tokens) if n is not None), default=None),
            min((n for n in (self.cost, other.cost) if n is not None), default=None),
        )

"""How much may be spent."""

from enum import Enum

from attrs import field, frozen
from attrs.validators import optional

from gossip.protocol.work.usage import SANE, Price, TokenUsage


class Metering(Enum):
    """What a worker can tell of its usage."""

    NOTHING = "nothing"
    TOKENS = "tokens"
    COST = "cost"

    def given(self, price: Price | None) -> Metering:
        return Metering.COST if price and self is Metering.TOKENS else self


@frozen
class Budget:
    """None is no limit. Tokens of every kind count, cached ones too."""

    tokens: int | None = field(default=None, validator=optional(SANE))
    cost: float | None = field(default=None, validator=optional(SANE))

    @property
    def is_spent(self) -> bool:
        return self.tokens == 0 or (self.cost is not None and self.cost < 1e-9)

    def less(self, usage: TokenUsage) -> Budget:
        return self._minus(usage.tokens, usage.dollars)

    def __sub__(self, promised: Budget) -> Budget:
        return self._minus(promised.tokens or 0, promised.cost or 0)

    def _minus(self, tokens: int, cost: float) -> Budget:
        return Budget(
            None if self.tokens is None else max(self.tokens - tokens, 0),
            None if self.cost is None else max(self.cost - cost, 0),
        )

    def within(self, other: Budget) -> Budget:
        return Budget(
            min((n for n in (self.tokens, other.tokens) if n is not None), default=None),
            min((n for n in (self.cost, other.cost) if n is not None), default=None),
        )


def no_price(who: str, option: str, metering: Metering, key: str = "") -> str:
    """`key` is the worker's harness, where `who` is its name."""
    if metering is Metering.NOTHING:
        return f"{who} reports no usage, so {option} could not be kept; leave one of them out"
    return (
        f"{who} reports no price, so {option} could not be kept; give dollars for a million tokens"
        f' in config.toml, as in prices."{key or who}" = {{input = 2, cached = 0.2, output = 10}}'
    )

"""Tokens and dollars. What nobody reported is unknown, and is never shown as zero."""

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, field, frozen
from attrs.validators import and_, ge, le, optional

SANE: Any = and_(ge(0), le(10**15))  # for a peer's figures; it also turns NaN away
_RATE: Any = and_(ge(0), le(10**6))


@frozen
class TokenUsage:
    input: int = field(default=0, validator=SANE)  # not read from the provider's cache
    cached: int = field(default=0, validator=SANE)
    output: int = field(default=0, validator=SANE)  # thinking included
    dollars: float = field(default=0.0, validator=SANE)  # of the tokens that have a price
    unpriced: int = field(default=0, validator=SANE)  # the tokens that have none
    unreported: int = field(default=0, validator=SANE)  # turns that did not say what they used

    @classmethod
    def of(cls, input: int, cached: int, output: int, cost: float | None = None) -> TokenUsage:
        """As a harness reports it. Those that know no price say that it cost nothing."""
        return cls(input, cached, output, cost or 0.0, 0 if cost else input + cached + output)

    @property
    def tokens(self) -> int:
        return self.input + self.cached + self.output

    @property
    def is_known(self) -> bool:
        return self.tokens > 0 or not self.unreported

    @property
    def cost(self) -> float | None:
        return None if self.unpriced or self.unreported else round(self.dollars, 6)

    def __add__(self, other: TokenUsage) -> TokenUsage:
        return self._with(other, 1)

    def __sub__(self, other: TokenUsage) -> TokenUsage:
        return self._with(other, -1)

    def _with(self, other: TokenUsage, sign: int) -> TokenUsage:
        def join[N: (int, float)](ours: N, theirs: N) -> N:
            return min(max(ours + sign * theirs, 0), 10**15)

        return TokenUsage(
            join(self.input, other.input),
            join(self.cached, other.cached),
            join(self.output, other.output),
            join(self.dollars, other.dollars),
            join(self.unpriced, other.unpriced),
            join(self.unreported, other.unreported),
        )


NOTHING = TokenUsage()
UNKNOWN = TokenUsage(unreported=1)


def total(parts: Iterable[TokenUsage]) -> TokenUsage:
    return sum(parts, NOTHING)


@frozen
class Price:
    """Dollars for a million tokens."""

    input: float = field(validator=_RATE)
    output: float = field(validator=_RATE)
    cached: float | None = field(default=None, validator=optional(_RATE))  # or else as `input`

    def apply(self, usage: TokenUsage) -> TokenUsage:
        cached = self.input if self.cached is None else self.cached
        dollars = usage.input * self.input + usage.cached * cached + usage.output * self.output
        return evolve(usage, dollars=min(dollars / 1e6, 1e15), unpriced=0)


def price_of(prices: Mapping[str, Price], harness: str, model: str) -> Price | None:
    return next((prices[k] for k in (f"{harness}:{model}", model, harness) if k in prices), None)

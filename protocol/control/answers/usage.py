"""Tokens and dollars, as clients see them. None is unknown."""

from typing import TypedDict

from gossip.protocol.work.budget import Budget
from gossip.protocol.work.usage import UNKNOWN, TokenUsage


class UsageView(TypedDict):
    input: int | None
    cached: int | None
    output: int | None
    cost: float | None
    cost_at_least: float  # of the part that has a price
    partial: bool  # some of the work is not counted


def usage_view(usage: TokenUsage | None) -> UsageView:
    usage = usage or UNKNOWN
    return {
        "input": usage.input if usage.is_known else None,
        "cached": usage.cached if usage.is_known else None,
        "output": usage.output if usage.is_known else None,
        "cost": usage.cost,
        "cost_at_least": round(usage.dollars, 6),
        "partial": usage.unreported > 0,
    }


class BudgetView(TypedDict):
    tokens: int | None
    cost: float | None


class WorkerUsage(TypedDict):
    worker: str  # or "planner"
    usage: UsageView


def budget_view(budget: Budget) -> BudgetView:
    return {"tokens": budget.tokens, "cost": budget.cost}

"""Tokens and dollars in words. What is unknown is called unknown."""

from gossip.protocol import text
lazy from gossip.protocol.control.answers.runs import RunReport
lazy from gossip.protocol.control.answers.usage import BudgetView, UsageView


def tokens_of(usage: UsageView) -> int | None:
    counts = usage["input"], usage["cached"], usage["output"]
    return None if None in counts else sum(count or 0 for count in counts)


def brief(usage: UsageView) -> str:
    """For a line of a list, or nothing if there is nothing to say."""
    if not (tokens := tokens_of(usage)):
        return ""
    more = "+" * usage["partial"]
    cost = text.money(usage["cost_at_least"]) + "+" * (usage["cost"] is None)
    return f"{_round(tokens)}{more} tokens" + f", {cost}" * bool(usage["cost_at_least"])


def whole(usage: UsageView) -> str:
    if (tokens := tokens_of(usage)) is None:
        return "unknown"
    kinds = f"{usage['input']:,} input, {usage['cached']:,} cached, {usage['output']:,} output"
    cost = text.money(usage["cost_at_least"])
    if usage["cost"] is None:
        cost = f"at least {cost}" if usage["cost_at_least"] else "cost unknown"
    return f"{'at least ' * usage['partial']}{tokens:,} tokens ({kinds}), {cost}"


def of_run(run: RunReport) -> str:
    """Nothing, for a run none of whose workers tells its usage."""
    limit = _budget(run["budget"])
    if not (tokens_of(run["usage"]) or limit):
        return ""
    each = run["usage_by_worker"] if len(run["usage_by_worker"]) > 1 else []
    return text.lines(
        f"Usage: {whole(run['usage'])}" + f", of a budget of {limit}" * bool(limit) + ".",
        *(f"- {text.line(one['worker'])}: {whole(one['usage'])}" for one in each),
    )


def _budget(limit: BudgetView) -> str:
    tokens, cost = limit["tokens"], limit["cost"]
    return " and ".join(
        filter(None, (f"{tokens:,} tokens" if tokens else "", text.money(cost) if cost else ""))
    )


def _round(count: int) -> str:
    for unit, size in (("M", 1e6), ("k", 1e3)):
        if count >= 10 * size:
            return f"{count / size:,.0f}{unit}"
    return f"{count:,}"

"""A run's accounts: what its workers have spent, and what each turn may still spend.

A turn is given its share of what is left as it begins, and its worker stops it there. So the budget
holds for workers side by side, and for one that is out of reach, with no message having to arrive
in time. A turn that stops while the run has more is begun again with a new share.
"""

import math

from attrs import evolve

from gossip.protocol import text
from gossip.protocol.work import usage
from gossip.protocol.work.budget import Budget
from gossip.protocol.work.record import RunRecord
from gossip.protocol.work.scheduler import Scheduler
from gossip.protocol.work.step import State, Step
from gossip.protocol.work.turns import TurnReport
from gossip.protocol.work.usage import NOTHING, TokenUsage

PLANNER = "planner"  # among the fingerprints in `RunRecord.spent`


def spent(record: RunRecord) -> TokenUsage:
    return usage.total(record.spent.values())


def left(record: RunRecord) -> Budget:
    return record.budget.less(spent(record))


def unpromised(record: RunRecord, scheduler: Scheduler) -> Budget:
    """What is left, less what the turns in hand may yet spend."""
    free = left(record)
    for step in scheduler.by_state[State.WORKING].values() if free != Budget() else ():
        free -= step.allowance.less(step.report.usage)
    return free


def charge(record: RunRecord, who: str, more: TokenUsage, instead_of: TokenUsage = NOTHING) -> None:
    record.spent[who] = record.spent.get(who, NOTHING) + more - instead_of


def open_turns(
    record: RunRecord, scheduler: Scheduler, turns: dict[str, Step], free: Budget
) -> None:
    """Each has an equal share, and as much is put by for each step that may soon need a slot."""
    by_state = scheduler.by_state
    idle = sum(w.slots for w in scheduler.workers.values()) - len(by_state[State.WORKING])
    soon = sum(len(by_state[state]) for state in (State.READY, State.ASKING, State.RETURNED))
    shares = len(turns) + max(min(idle, soon), 0)
    for id, step in turns.items():
        step.allowance = Budget(
            free.tokens and math.ceil(free.tokens / shares), free.cost and free.cost / shares
        )
        step.report = TurnReport(id, NOTHING)
        take_report(record, step, TurnReport(id))  # unknown, until its worker says


def take_report(record: RunRecord, step: Step, report: TurnReport) -> bool:
    """Says whether it was news of the step's present turn."""
    if not report.id or report.id != step.report.id or report == step.report:
        return False
    attempt, before = step.attempt, step.report.usage
    attempt.usage = (attempt.usage or NOTHING) + report.usage - before
    attempt.transcript = report.transcript or attempt.transcript
    charge(record, step.worker, report.usage, before)
    step.report = evolve(report, action=text.line(report.action, 200))
    return True


def holds_up(scheduler: Scheduler) -> bool:
    """Whether work waits, and no turn in hand could leave some of its share over."""
    return bool(scheduler.by_state[State.READY] and not scheduler.by_state[State.WORKING])


def exhaustion(record: RunRecord) -> str:
    """Why a run whose budget is spent has paused."""
    budget, used = record.budget, spent(record)
    if left(record).tokens == 0:
        words, option = f"{used.tokens:,} of its {budget.tokens:,} tokens", "--max-tokens"
    else:
        words, option = (
            f"{text.money(used.dollars)} of its {text.money(budget.cost or 0)}",
            "--max-cost",
        )
    return f"it has spent {words}, as {option} allowed"

"""Giving a run its budget, which each worker must be able to keep, and showing what was spent."""

from collections.abc import Iterable, Mapping

from gossip.actors.orchestrator import workers
from gossip.actors.scopes.scopes import Member
from gossip.actors.tasks.worker_feed import WorkSettings
from gossip.protocol.control.answers.runs import RestView
from gossip.protocol.control.answers.usage import WorkerUsage, usage_view
from gossip.protocol.control.operations.runs import Limits, Staff
from gossip.protocol.errors import Refusal
from gossip.protocol.work import ledger
from gossip.protocol.work.budget import Budget, Metering, no_price
from gossip.protocol.work.plan import Subtask
from gossip.protocol.work.record import RunRecord
from gossip.protocol.work.run import Run
from gossip.protocol.work.usage import Price


async def check(
    member: Member, staff: Staff, record: RunRecord | None, subtasks: Iterable[Subtask]
) -> None:
    """Workers that are yet to be spawned are checked by the command."""
    budget = _budget(staff.limits, record)
    if budget.cost is None:
        return
    candidates, prices = await workers.survey(member), _prices(member)
    pool = {
        *(subtask.worker for subtask in subtasks),
        *await workers.resolve(member, staff.workers),
        *(record.pool if record else ()),
    }
    if not staff.workers and not staff.spawn and (not record or record.recruits):
        pool |= {key for key, each in candidates.items() if each.recruitable and each.online}
    crew = {worker.fingerprint for worker in record.crew} if record else set()
    for key in sorted(pool & candidates.keys()):
        worker = candidates[key]
        if not worker.is_priced(prices) and not (
            key in crew and worker.metering is Metering.NOTHING
        ):
            raise Refusal(no_price(worker.name, "--max-cost", worker.metering, worker.harness))


def apply(member: Member, limits: Limits | None, record: RunRecord) -> None:
    """A resume keeps each limit that it does not give again."""
    record.budget, record.prices = _budget(limits, record), dict(_prices(member))
    if limits:
        record.timeout = limits.timeout or record.timeout
        if limits.planning:
            ledger.charge(record, ledger.PLANNER, limits.planning)


def by_worker(record: RunRecord, names: Mapping[str, str]) -> list[WorkerUsage]:
    return [
        {"worker": names.get(key, key[:8]), "usage": usage_view(usage)}
        for key, usage in record.spent.items()
    ]


def resting(run: Run, names: Mapping[str, str]) -> list[RestView]:
    return [
        {"worker": names.get(key, key[:8]), "reason": rest.reason, "until": rest.until}
        for key, rest in run.record.rests.items()
        if rest.until > run.clock() and not run.finished
    ]


def _budget(limits: Limits | None, record: RunRecord | None) -> Budget:
    before = record.budget if record else Budget()
    if limits is None:
        return before
    return Budget(limits.budget.tokens or before.tokens, limits.budget.cost or before.cost)


def _prices(member: Member) -> Mapping[str, Price]:
    return member.home.config.reread().of(WorkSettings).prices

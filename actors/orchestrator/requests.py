"""What each request does to a run. Only the orchestrator calls this, within one of its rounds."""

from collections.abc import Callable, Sequence
from functools import partial

from gossip.actors.orchestrator import views, workers
from gossip.actors.orchestrator.messages import (
    Answer,
    Attend,
    Bundled,
    Cancel,
    Judge,
    Open,
    Peek,
    Report,
    Resume,
    RunRequest,
    ShowResult,
    TakeCharge,
)
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import roster
from gossip.protocol.control.operations.runs import Staff
from gossip.protocol.work import review
from gossip.protocol.work.plan import Subtask
from gossip.protocol.work.record import Purpose, RunRecord
from gossip.protocol.work.run import Run
from gossip.protocol.work.step import State, Step

type Pending = Callable[[], None]  # gives a request its answer, once the round is journalled


async def first_steps(member: Member, request: Open) -> list[Step]:
    """This also staffs the new run, whose record nobody else holds."""
    record, staff = request.record, request.staff
    workers.check_spawning(member, record, staff)
    record.pool += await workers.resolve(member, staff.workers)
    record.crew, record.write = await workers.spawn(member, record, staff.spawn), staff.write
    record.pool += [worker.fingerprint for worker in record.crew]
    return [*map(Step, request.subtasks or await _one_for_each_worker(member, record))]


async def apply(member: Member, run: Run, request: RunRequest) -> Pending:
    match request:
        case Resume(_, subtasks, staff):
            await _resume(member, run, subtasks, staff)
        case Attend(_, watcher, skip):
            run.watchers.add(watcher)
            return partial(request.reply.give, views.due(run, skip))
        case Peek():
            return partial(request.reply.give, (views.due(run), bool(run.watchers)))
        case TakeCharge(_, watcher, by_tool):
            run.watchers.add(watcher)
            is_over = run.scheduler.finished
            idle = [] if is_over else await workers.to_start(member, run.record, by_tool)
            return partial(request.reply.give, views.opened(run, idle))
        case Report(_, watcher):
            whole = views.whole(run, await _names(member))
            run.mark_seen({due["id"]: due["token"] for due in whole["due"]})
            run.watchers.discard(watcher)
            return partial(request.reply.give, whole)
        case ShowResult(_, subtask):
            step = run.awaiting(subtask, State.RETURNED)
            return partial(request.reply.give, views.due_view(step, await _names(member)))
        case Judge(_, subtask, token, approved, text, commits):
            return partial(request.reply.give, run.judge(subtask, approved, text, token, commits))
        case Answer(_, subtask, text):
            run.answer(subtask, text)
        case Cancel():
            run.cancel()
        case Bundled(_, commit, bundles):
            if branch := run.record.branch:
                branch.bundled, branch.bundles = commit, tuple(bundles)
    return partial(request.reply.give, None)


async def _resume(member: Member, run: Run, subtasks: Sequence[Subtask], staff: Staff) -> None:
    """Whatever can be refused comes before anything is changed."""
    record = run.record
    workers.check_spawning(member, record, staff)
    named = await workers.resolve(member, staff.workers)
    run.amend(await workers.pin(member, subtasks, staff if record.branch else None, record.pool))
    run.add_workers(named, await workers.spawn(member, record, staff.spawn), staff.write)
    run.unpause()


async def _one_for_each_worker(member: Member, record: RunRecord) -> list[Subtask]:
    known = await _names(member)
    names = {worker: known[worker] for worker in record.pool if worker in known}
    brief, attempts = (review.BRIEF + "\n\n", 2) if record.purpose is Purpose.REVIEW else ("", 1)
    subtasks = []
    for worker, name in names.items():
        id = name if list(names.values()).count(name) == 1 else f"{name}-{worker[:8]}"
        subtasks.append(Subtask(id, brief, worker=worker, attempts=attempts))
    return subtasks


async def _names(member: Member) -> dict[str, str]:
    return await member.transact(roster.names, member.node.row)

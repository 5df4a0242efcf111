"""What each request does to a run. Only the orchestrator calls this, within one of its rounds."""

from collections.abc import Callable
from functools import partial

from attrs import evolve

from gossip.actors.orchestrator import spending, views, workers
from gossip.actors.orchestrator.messages import (
    Answer,
    Attend,
    Bundled,
    Cancel,
    Charge,
    Judge,
    JudgeTip,
    MoveTip,
    Open,
    Order,
    Peek,
    Report,
    Resume,
    RunRequest,
    ShowFinalChecks,
    ShowResult,
    Suspend,
    TakeCharge,
    Verify,
)
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import roster
from gossip.protocol.control.answers.runs import DueView, Judged
from gossip.protocol.control.operations.runs import ResumeRun
from gossip.protocol.work import amendment, ledger, proof, review
from gossip.protocol.work.plan import Subtask
from gossip.protocol.work.record import Purpose, RunRecord
from gossip.protocol.work.run import Run
from gossip.protocol.work.step import State, Step

type Pending = Callable[[], None]  # gives a request its answer, once the round is journalled


async def first_steps(member: Member, request: Open) -> list[Step]:
    """This also staffs the new run, whose record nobody else holds."""
    record, staff = request.record, request.staff
    workers.check_spawning(member, record, staff)
    await spending.check(member, staff, record, request.subtasks)
    spending.apply(member, staff.limits, record)
    record.pool += await workers.resolve(member, staff.workers)
    record.crew, record.write = await workers.spawn(member, record, staff.spawn), staff.write
    record.pool += [worker.fingerprint for worker in record.crew]
    return [*map(Step, request.subtasks or await _one_for_each_worker(member, record))]


async def apply(member: Member, run: Run, request: RunRequest) -> Pending:
    match request:
        case Attend(_, watcher, skip, after):
            run.watchers.add(watcher)
            return partial(request.reply.give, views.due(run, skip, after))
        case Peek():
            return partial(request.reply.give, views.opened(run, member.name, []))
        case Verify(_, watcher, terms, skip, takes_over):
            if takes_over:
                run.record.verifier = terms.id
            if run.record.verifier == terms.id:
                run.verifier = watcher, terms
            return partial(request.reply.give, views.work(run, skip))
        case TakeCharge(_, watcher, by_tool):
            run.watchers.add(watcher)
            is_over = run.finished
            idle = [] if is_over else await workers.to_start(member, run.record, by_tool)
            return partial(request.reply.give, views.opened(run, member.name, idle))
        case Report(_, watcher):
            whole = views.whole(run, await _names(member))
            run.mark_seen({due["id"]: due["token"] for due in whole["due"]})
            run.watchers.discard(watcher)
            return partial(request.reply.give, whole)
        case ShowResult(_, subtask):
            return partial(request.reply.give, await _result(member, run, subtask))
        case Judge():
            return partial(request.reply.give, _judge(run, request))
        case ShowFinalChecks():
            return partial(request.reply.give, views.final_checks(run))
        case _:
            await _obey(member, run, request)
            return partial(request.reply.give, None)


async def _obey(member: Member, run: Run, order: Order) -> None:
    match order:
        case Resume(_, asked):
            await _resume(member, run, asked)
        case JudgeTip(_, finding):
            proof.take_final_finding(run, finding)
        case MoveTip(_, onto, tip):
            proof.take_user_commits(run, onto, tip)
        case Suspend(_, pause):
            run.pause(pause)
        case Charge(_, usage):
            ledger.charge(run.record, ledger.PLANNER, usage)
        case Answer(_, subtask, text):
            run.answer(subtask, text)
        case Cancel():
            run.cancel()
        case Bundled(_, commit, bundles):
            if branch := run.record.branch:
                branch.bundled, branch.bundles = commit, tuple(bundles)


async def _resume(member: Member, run: Run, asked: ResumeRun) -> None:
    """Whatever can be refused comes before anything is changed."""
    record, staff, plan = run.record, asked.staff, asked.plan
    workers.check_spawning(member, record, staff)
    named = await workers.resolve(member, staff.workers)
    if plan:
        workers.check_reach(plan, staff, record.branch)
        vouched = staff if record.branch else None
        plan = evolve(plan, subtasks=await workers.pin(member, plan.subtasks, vouched, record.pool))
    await spending.check(member, staff, record, plan.subtasks if plan else ())
    was_closed, specs = run.finished and not run.tasks, staff.spawn
    amendment.amend(run, plan, asked.retry)
    if was_closed and not run.finished:
        earlier = workers.retire_crew(record)
        specs = specs or earlier
    run.add_workers(named, await workers.spawn(member, record, specs), staff.write)
    record.source, record.flags = asked.source or record.source, (*asked.flags,) or record.flags
    spending.apply(member, staff.limits, record)
    run.unpause()


async def _result(member: Member, run: Run, id: str) -> DueView:
    if id == run.record.branch_name and (final := views.handed_back_tip(run)):
        return final
    return views.due_view(run, run.as_shown(id, State.RETURNED), await _names(member))


def _judge(run: Run, request: Judge) -> Judged:
    id, decision, branch = request.subtask, request.decision, run.record.branch
    if isinstance(decision, proof.Verdict):
        applied = proof.take_verdict(run, id, request.token, decision)
    else:
        applied = proof.take_finding(run, id, request.token, decision)
    return {"applied": applied, "tip": branch.tip if branch else ""}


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

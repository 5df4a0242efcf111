"""Starting runs, attending to them, and listing them. The orchestrator makes every change."""

import os
from collections.abc import Callable, Sequence
from functools import partial

from attrs import evolve

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.content import parts_of
from gossip.actors.orchestrator import messages, spending, views, workers
from gossip.actors.orchestrator.actor import Orchestrator, OrchestratorMessage
from gossip.actors.runtime.mailbox import Mailbox
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import runs
from gossip.actors.store.database import Db
from gossip.protocol import pasted
from gossip.protocol.control.answers.runs import (
    DueView,
    FinalChecks,
    Judged,
    ListedRun,
    OpenedRun,
    RunList,
    RunState,
    Staffing,
    WholeRun,
)
from gossip.protocol.control.operations.runs import (
    AnswerWorker,
    AppointVerifier,
    AwaitDue,
    AwaitWork,
    CancelRun,
    ChargePlanner,
    CheckMember,
    CheckStaff,
    GetFinalChecks,
    GetResult,
    JudgeResult,
    ListRuns,
    PauseRun,
    PeekRun,
    RecordBundles,
    RecordFinalFinding,
    RecordFinding,
    RecordUserCommits,
    ReportRun,
    ResumeRun,
    Staff,
    StartConsultation,
    StartRun,
)
from gossip.protocol.work.plan import Plan, Subtask, chain_lengths
from gossip.protocol.work.proof import OWNER, Verdict
from gossip.protocol.work.record import Purpose, RunRecord


@handles(CheckMember)
async def check_member(call: Call, request: CheckMember) -> None:
    await call.member()


@handles(CheckStaff)
async def check_staff(call: Call, request: CheckStaff) -> Staffing:
    member, staff, plan = await call.member(), request.staff, request.plan
    subtasks = await _admit(member, plan, staff) if plan else ()
    pool = await workers.resolve(member, staff.workers)
    if _needs_recruits(subtasks, staff):
        pool = await workers.recruits(member)
    await spending.check(member, staff, None, subtasks)
    candidates = await workers.survey(member)
    named = dict.fromkeys([*pool, *(subtask.worker for subtask in subtasks)])
    found = [views.worker_view(candidates[worker]) for worker in named if worker in candidates]
    return {"workers": found + [views.spawned_view(spec, spec) for spec in staff.spawn]}


@handles(StartRun)
async def start(call: Call, request: StartRun) -> OpenedRun:
    member, plan, staff, git = await call.member(), request.plan, request.staff, request.git
    record = RunRecord(_new_id(), Purpose.PLAN, plan.goal, call.home.clock(), request.source)
    record.branch, record.recruits = git, not staff.workers and not staff.spawn
    record.check, record.protect, record.flags = plan.check, plan.protect, (*request.flags,)
    subtasks = await _admit(member, evolve(plan, git=bool(git)), staff)
    if _needs_recruits(subtasks, staff):
        await workers.recruits(member)
    return await _open(call, member, record, subtasks, staff)


async def _admit(member: Member, plan: Plan, staff: Staff) -> tuple[Subtask, ...]:
    """A new plan's subtasks, with keys for the names of workers."""
    chain_lengths({subtask.id: subtask for subtask in plan.subtasks})
    workers.check_reach(plan, staff, None)
    return await workers.pin(member, plan.subtasks, staff if plan.git else None)


def _needs_recruits(subtasks: Sequence[Subtask], staff: Staff) -> bool:
    return not (staff.workers or staff.spawn or (subtasks and all(s.worker for s in subtasks)))


@handles(StartConsultation)
async def consult(call: Call, request: StartConsultation) -> OpenedRun:
    member, content, staff = await call.member(), request.content, request.staff
    record = RunRecord(_new_id(), request.purpose, content.text[:200], call.home.clock())
    record.subject = tuple(parts_of(call.home, content))
    if not staff.workers and not staff.spawn:
        record.pool = await workers.recruits(member)
    return await _open(call, member, record, (), staff)


@handles(ResumeRun)
async def resume(call: Call, request: ResumeRun) -> OpenedRun:
    member, id = await _find(call, request.run)
    orchestrator, staff = _watch(call, member), request.staff
    await orchestrator.ask(messages.Resume(id, request))
    return await orchestrator.ask(messages.TakeCharge(id, call.connection, staff.by_tool))


@handles(PeekRun)
async def peek(call: Call, request: PeekRun) -> OpenedRun:
    member, id = await _find(call, request.run)
    return await member.need(Orchestrator).ask(messages.Peek(id))


@handles(AwaitDue)
async def due(call: Call, request: AwaitDue) -> RunState:
    member, id = await _find(call, request.run)
    attend = partial(messages.Attend, id, call.connection, request.skip, request.after)

    def is_needed(run: RunState) -> bool:
        is_paused = run["pause"] and not run["pause"]["until"]
        lacks_verifier = not run["verifier"] and (request.verifier or run["due"])
        has_news = run["events"] or any(due["yours"] for due in run["due"])
        return bool(is_paused or lacks_verifier or has_news or (request.stalls and run["stalled"]))

    return await _await(call, member, attend, is_needed, request.wait)


@handles(AppointVerifier)
async def appoint(call: Call, request: AppointVerifier) -> RunState:
    member, id = await _find(call, request.run)
    verify = messages.Verify(id, call.connection, request.terms, takes_over=True)
    return await _watch(call, member).ask(verify)


@handles(AwaitWork)
async def work(call: Call, request: AwaitWork) -> RunState:
    member, id = await _find(call, request.run)
    verify = partial(messages.Verify, id, call.connection, request.terms, request.skip)

    def is_needed(run: RunState) -> bool:
        is_replaced = not run["verifier"] or run["verifier"]["id"] != request.terms.id
        git = run["git"]
        return bool(is_replaced or run["due"] or (git and (git["needs_bundle"] or git["final"])))

    return await _await(call, member, verify, is_needed, request.wait)


async def _await(
    call: Call,
    member: Member,
    ask: Callable[[], messages.Attend | messages.Verify],
    is_needed: Callable[[RunState], bool],
    seconds: float,
) -> RunState:
    orchestrator = _watch(call, member)
    seen: list[RunState] = []

    async def look() -> bool:
        seen[:] = [run := await orchestrator.ask(ask())]
        return run["ended"] or is_needed(run)

    await member.bell.until(look, seconds)
    return seen[0]


@handles(ReportRun)
async def report(call: Call, request: ReportRun) -> WholeRun:
    member, id = await _find(call, request.run)
    return await member.need(Orchestrator).ask(messages.Report(id, call.connection))


@handles(GetResult)
async def result(call: Call, request: GetResult) -> DueView:
    member, id = await _find(call, request.run)
    return await member.need(Orchestrator).ask(messages.ShowResult(id, request.id))


@handles(JudgeResult)
async def judge(call: Call, request: JudgeResult) -> Judged:
    member, id = await _find(call, request.run)
    verdict = Verdict(request.approved, request.text, request.judge or OWNER, request.tree)
    judge = messages.Judge(id, request.id, request.token, verdict)
    return await member.need(Orchestrator).ask(judge)


@handles(RecordFinding)
async def found(call: Call, request: RecordFinding) -> Judged:
    member, id = await _find(call, request.run)
    judge = messages.Judge(id, request.id, request.token, request.finding)
    return await member.need(Orchestrator).ask(judge)


@handles(GetFinalChecks)
async def final_checks(call: Call, request: GetFinalChecks) -> FinalChecks:
    member, id = await _find(call, request.run)
    return await member.need(Orchestrator).ask(messages.ShowFinalChecks(id))


@handles(RecordFinalFinding)
async def proved(call: Call, request: RecordFinalFinding) -> None:
    member, id = await _find(call, request.run)
    await member.need(Orchestrator).ask(messages.JudgeTip(id, request.finding))


@handles(RecordUserCommits)
async def moved(call: Call, request: RecordUserCommits) -> None:
    member, id = await _find(call, request.run)
    await member.need(Orchestrator).ask(messages.MoveTip(id, request.onto, request.tip))


@handles(PauseRun)
async def pause(call: Call, request: PauseRun) -> None:
    member, id = await _find(call, request.run)
    await member.need(Orchestrator).ask(messages.Suspend(id, request.pause))


@handles(ChargePlanner)
async def charge(call: Call, request: ChargePlanner) -> None:
    member, id = await _find(call, request.run)
    await member.need(Orchestrator).ask(messages.Charge(id, request.usage))


@handles(AnswerWorker)
async def answer(call: Call, request: AnswerWorker) -> None:
    member, id = await _find(call, request.run)
    await member.need(Orchestrator).ask(messages.Answer(id, request.id, request.text))


@handles(CancelRun)
async def cancel(call: Call, request: CancelRun) -> None:
    member, id = await _find(call, request.run)
    await member.need(Orchestrator).ask(messages.Cancel(id))


@handles(RecordBundles)
async def bundled(call: Call, request: RecordBundles) -> None:
    member, id = await _find(call, request.run)
    await member.need(Orchestrator).ask(messages.Bundled(id, request.commit, request.bundles))


@handles(ListRuns)
async def list_(call: Call, request: ListRuns) -> RunList:
    found = [*await member.transact(_listing, member) for member in await call.members()]
    found.sort(key=lambda view: (view["ended"], -view["created"]))
    return {"runs": found[: request.limit], "remaining": len(found[request.limit :])}


def _listing(db: Db, member: Member) -> list[ListedRun]:
    summaries = (views.summary(h, runs.counts(db, h.id)) for h in runs.find(db, member.row))
    return [{**each, "owner": member.name, "gossip": member.node.name} for each in summaries]


def _new_id() -> str:
    return os.urandom(4).hex()


async def _find(call: Call, id: str) -> tuple[Member, str]:
    """The run's owner, and its whole id."""
    prefix = pasted.unwrap(id)
    found = [
        (member, record.id)
        for member in await call.members()
        for record in await member.transact(runs.find, member.row, prefix, 2)
    ]
    absent = f"you have no run {id[:64]!r}; see `gossip runs`"
    return pasted.only(found, prefix, absent)


def _watch(call: Call, member: Member) -> Mailbox[OrchestratorMessage]:
    """The caller attends to a run for no longer than its connection lasts."""
    orchestrator, connection = member.need(Orchestrator), call.connection
    connection.on_disconnect[orchestrator] = partial(
        orchestrator.nudge, messages.Unwatch(connection)
    )
    return orchestrator


async def _open(
    call: Call, member: Member, record: RunRecord, subtasks: Sequence[Subtask], staff: Staff
) -> OpenedRun:
    orchestrator = _watch(call, member)
    await orchestrator.ask(messages.Open(record, subtasks, staff, call.connection))
    return await orchestrator.ask(messages.TakeCharge(record.id, call.connection, staff.by_tool))

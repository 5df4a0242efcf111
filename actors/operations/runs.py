"""Starting runs, attending to them, and listing them. The orchestrator makes every change."""

import os
from collections.abc import Sequence
from functools import partial

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.content import parts_of
from gossip.actors.orchestrator import messages, views, workers
from gossip.actors.orchestrator.actor import Orchestrator, OrchestratorMessage
from gossip.actors.runtime.mailbox import Mailbox
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import runs
from gossip.actors.store.database import Db
from gossip.protocol import pasted
from gossip.protocol.control.answers.runs import (
    DueView,
    Judged,
    ListedRun,
    OpenedRun,
    RunList,
    RunState,
    WholeRun,
)
from gossip.protocol.control.operations.runs import (
    AnswerWorker,
    AwaitDue,
    CancelRun,
    CheckStaff,
    GetResult,
    JudgeResult,
    ListRuns,
    RecordBundles,
    ReportRun,
    ResumeRun,
    Staff,
    StartConsultation,
    StartRun,
)
from gossip.protocol.work.plan import Subtask, chain_lengths
from gossip.protocol.work.record import Purpose, RunRecord


@handles(CheckStaff)
async def check_staff(call: Call, request: CheckStaff) -> None:
    member = await call.member()
    if not await workers.resolve(member, request.staff.workers) and not request.staff.spawn:
        await workers.recruits(member)


@handles(StartRun)
async def start(call: Call, request: StartRun) -> OpenedRun:
    member, plan, staff, git = await call.member(), request.plan, request.staff, request.git
    chain_lengths({subtask.id: subtask for subtask in plan.subtasks})
    record = RunRecord(_new_id(), Purpose.PLAN, plan.goal, call.home.clock(), request.source)
    record.branch, record.recruits = git, not staff.workers and not staff.spawn
    record.setup, record.check = plan.setup, plan.check
    record.copy, record.protect = plan.copy, plan.protect
    subtasks = await workers.pin(member, plan.subtasks, staff if git else None)
    if record.recruits and not all(subtask.worker for subtask in subtasks):
        await workers.recruits(member)
    return await _open(call, member, record, subtasks, staff)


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
    await orchestrator.ask(
        messages.Resume(id, request.plan.subtasks if request.plan else (), staff)
    )
    return await orchestrator.ask(messages.TakeCharge(id, call.connection, staff.by_tool))


@handles(AwaitDue)
async def due(call: Call, request: AwaitDue) -> RunState:
    member, id = await _find(call, request.run)
    orchestrator = _watch(call, member)
    seen: list[RunState] = []

    async def look() -> bool:
        seen[:] = [
            run := await orchestrator.ask(messages.Attend(id, call.connection, request.skip))
        ]
        is_needed = run["due"] or (run["git"] and run["git"]["needs_bundle"])
        return bool(run["ended"] or is_needed or (request.stalls and run["stalled"]))

    await member.bell.until(look, request.wait)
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
    verdict = messages.Judge(
        id, request.id, request.token, request.approved, request.text, request.commits
    )
    return {"applied": await member.need(Orchestrator).ask(verdict)}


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
    absent = f"you have no run {id[:64]!r}; see `gossip orchestrate --list`"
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

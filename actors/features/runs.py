"""Starting runs, attending to them, and listing them."""

import os
from collections.abc import Callable, Sequence
from functools import partial

from attrs import asdict

from gossip.actors.calls import Call, Json
from gossip.actors.content import Content
from gossip.actors.orchestrator import staffing, views
from gossip.actors.orchestrator.actor import Open, Orchestrator, Steer, Unwatch
from gossip.actors.orchestrator.run import Run
from gossip.actors.orchestrator.staffing import Spawning, Staff
from gossip.actors.scopes import Feature, Member, Resident
from gossip.actors.shift import IsOn, Shift, offer_of
from gossip.actors.store import roster, runs
from gossip.actors.store.database import Db
from gossip.actors.store.runs import Branch, Head, Purpose
from gossip.protocol import pasted, review
from gossip.protocol import plan as plans
from gossip.protocol.plan import Subtask
from gossip.protocol.plan_scheduler import State


class Recall(Resident[Member, None]):
    """Starts those of a member's actors that had work when the supervisor last stopped."""

    name = "recall"

    async def start(self) -> None:
        member = self.scope
        if await member.transact(runs.open_ids, member.row):
            member.need(Orchestrator)
        if (await member.transact(offer_of, member)).slots:
            member.need(Shift)


async def muster(call: Call, *, staff: Staff, git: bool = False) -> Json:
    """Refuses, as `start` would, if there is nobody to work."""
    member = await call.member()
    if not await staffing.resolve(member, staff.workers) and not staff.spawn:
        await staffing.recruits(member, careful=git)
    return {}


async def start(
    call: Call, *, plan: Json, staff: Staff, source: str = "", git: Branch | None = None
) -> Json:
    member, parsed = await call.member(), plans.parse(plan)
    plans.chain_lengths({subtask.id: subtask for subtask in parsed.subtasks})
    head = Head(_new_id(), Purpose.PLAN, parsed.goal, call.home.clock(), source, branch=git)
    subtasks = await staffing.pin(member, parsed.subtasks, staff if git else None)
    head.recruits = not staff.workers and not staff.spawn
    if head.recruits and not all(subtask.worker for subtask in subtasks):
        await staffing.recruits(member, careful=bool(git))
    await staffing.engage(member, head, staff)
    return await _open(call, member, head, subtasks)


async def consult(call: Call, *, purpose: Purpose, content: Content, staff: Staff) -> Json:
    """A review or a question: one subtask for each peer."""
    member = await call.member()
    subject = tuple(content.parts(call.home))
    head = Head(_new_id(), purpose, content.text[:200], call.home.clock(), subject=subject)
    if not staff.workers and not staff.spawn:
        head.pool = await staffing.recruits(member, careful=False)
    await staffing.engage(member, head, staff)
    known = await member.transact(roster.names, member.node.row)
    names = {worker: known[worker] for worker in head.pool if worker in known}
    brief, attempts = (review.BRIEF + "\n\n", 2) if purpose is Purpose.REVIEW else ("", 1)
    subtasks = []
    for worker, name in names.items():
        id = name if list(names.values()).count(name) == 1 else f"{name}-{worker[:8]}"
        subtasks.append(Subtask(id, brief, worker=worker, attempts=attempts))
    return await _open(call, member, head, subtasks)


async def resume(call: Call, *, run: str, staff: Staff, plan: Json | None = None) -> Json:
    member, head = await _find(call, run)
    subtasks = plans.parse(plan).subtasks if plan else ()
    subtasks = await staffing.pin(member, subtasks, staff if head.branch else None, head.pool)
    await _steer(member, head.id, lambda run: run.amend(subtasks, [], []))
    known = len(head.crew)
    await staffing.engage(member, head, staff)
    named = await staffing.resolve(member, staff.workers)
    await _steer(member, head.id, lambda run: run.amend((), named, head.crew[known:]))
    return await _attend(call, member, head, staff.by_tool)


async def due(
    call: Call, *, run: str, wait: float = 0, skip: tuple[str, ...] = (), stalls: bool = False
) -> Json:
    """Wait until the run has ended, something not in `skip` is due, or if asked it `stalls`."""
    member, head = await _find(call, run)
    _watch(call, member)
    view: Json = {}

    def attend(run: Run) -> Json:
        run.watchers.add(call.client)
        return views.due(run, skip)

    async def look() -> bool:
        view.update(await _steer(member, head.id, attend))
        bundle = view["git"] and view["git"]["needs_bundle"]
        return view["state"] != "waiting" or view["due"] or bundle or (stalls and view["stalled"])

    await member.bell.until(look, wait)
    return view


async def report(call: Call, *, run: str) -> Json:
    """The whole run. Its owner has now seen it, and is woken for what falls due from here on."""
    member, head = await _find(call, run)
    names = await member.transact(roster.names, member.node.row)

    def show(run: Run) -> Json:
        view = views.whole(run, names)
        run.shown |= {item["id"]: item["token"] for item in view["due"]}
        run.watchers.discard(call.client)
        run.head.unseen = False
        if branch := run.head.branch:
            branch.seen = branch.tip
        return view

    return await _steer(member, head.id, show)


async def result(call: Call, *, run: str, id: str) -> Json:
    """The result that the owner's verdict on a subtask would be about."""
    member, head = await _find(call, run)
    names = await member.transact(roster.names, member.node.row)
    return await _steer(
        member, head.id, lambda run: views.due_view(run.awaiting(id, State.RETURNED), names)
    )


async def judge(
    call: Call,
    *,
    run: str,
    id: str,
    token: str,
    approved: bool,
    text: str = "",
    commits: tuple[str, ...] = (),
) -> Json:
    member, head = await _find(call, run)
    verdict = partial(Run.judge, id=id, approved=approved, text=text, of=token, commits=commits)
    return {"applied": await _steer(member, head.id, verdict)}


async def answer(call: Call, *, run: str, id: str, text: str) -> Json:
    member, head = await _find(call, run)
    await _steer(member, head.id, lambda run: run.answer(id, text))
    return {}


async def cancel(call: Call, *, run: str) -> Json:
    member, head = await _find(call, run)
    await _steer(member, head.id, Run.cancel)
    return {}


async def bundled(call: Call, *, run: str, commit: str, bundles: tuple[str, ...]) -> Json:
    member, head = await _find(call, run)

    def note(run: Run) -> None:
        if branch := run.head.branch:
            branch.bundled, branch.bundles = commit, bundles

    await _steer(member, head.id, note)
    return {}


async def list_(call: Call, *, limit: int = 20) -> Json:
    found = [v for m in await call.members() for v in await m.transact(_listing, m)]
    found.sort(key=lambda view: (view["state"] != "waiting", -view["created"]))
    return {"runs": found[:limit], "remaining": len(found[limit:])}


def _listing(db: Db, member: Member) -> list[Json]:
    where = {"owner": member.name, "gossip": member.node.name}
    heads = runs.heads(db, member.row, limit=-1)
    return [views.summary(head, runs.counts(db, head.id)) | where for head in heads]


def _new_id() -> str:
    return os.urandom(4).hex()


async def _find(call: Call, id: str) -> tuple[Member, Head]:
    prefix = pasted.unwrap(id)
    found = [
        (member, head)
        for member in await call.members()
        for head in await member.transact(runs.heads, member.row, prefix, 2)
    ]
    absent = f"you have no run {id[:64]!r}; see `gossip orchestrate --list`"
    return pasted.only(found, prefix, absent)


async def _steer[R](member: Member, id: str, job: Callable[[Run], R]) -> R:
    return await member.need(Orchestrator).ask(Steer(id, job))


def _watch(call: Call, member: Member) -> None:
    orchestrator = member.need(Orchestrator)
    call.client.farewells[orchestrator] = partial(orchestrator.nudge, Unwatch(call.client))


async def _open(call: Call, member: Member, head: Head, subtasks: Sequence[Subtask]) -> Json:
    _watch(call, member)
    await member.need(Orchestrator).ask(Open(head, subtasks, call.client))
    return await _attend(call, member, head)


async def _attend(call: Call, member: Member, head: Head, by_tool: bool = False) -> Json:
    """The run, and `crew`: the temporary workers whose processes the command must start."""
    view, idle = await due(call, run=head.id), []
    may_start = call.home.config.of(Spawning).spawn
    for hire in head.crew if view["state"] == "waiting" else ():
        if not await (await staffing.enlist(member, hire.name)).need(Shift).ask(IsOn()):
            idle += [asdict(hire)] if hire.spec in may_start or not by_tool else []
    return view | {
        "crew": idle,
        "has_crew": bool(head.crew),
        "write": head.write or bool(head.branch),
    }


FEATURE = Feature(
    operations={
        "run.muster": muster,
        "run.start": start,
        "run.consult": consult,
        "run.resume": resume,
        "run.due": due,
        "run.report": report,
        "run.result": result,
        "run.judge": judge,
        "run.answer": answer,
        "run.cancel": cancel,
        "run.bundled": bundled,
        "run.list": list_,
    },
    member=(Recall,),
    settings=(Spawning,),
)

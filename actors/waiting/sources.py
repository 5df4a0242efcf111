"""Gathering what needs the person from this home's boards, tasks, runs and wakes.

No item is stored. Each is read from the state that it is about, so it leaves when that changes.
"""

import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from attrs import frozen

from gossip.actors.scopes.scopes import Home, Member
from gossip.actors.sessions.waker import Report, Standing, Waker
from gossip.actors.shared.board import boards_of
from gossip.actors.store import runs, tasks, waiting
from gossip.actors.store.database import Db
from gossip.actors.store.tasks import TaskRow
from gossip.actors.tasks.tasks import RUN_CONTEXT
from gossip.actors.waiting.prompts import ListPrompts, Prompts
from gossip.protocol.a2a import text_of
from gossip.protocol.shared import waiting as kinds
from gossip.protocol.shared.waiting import ANSWER, APPROVE, REVISE, Answer, Item, id_of
from gossip.protocol.work.tasks import Phase
lazy from gossip.actors.orchestrator.actor import Orchestrator
lazy from gossip.actors.orchestrator.messages import Peek
lazy from gossip.actors.waiting import answers
lazy from gossip.protocol.control.answers.runs import DueView, RunState


@frozen
class Need:
    """`settle` takes an answer, and the person's name."""

    item: Item
    settle: Callable[[Answer, str], Awaitable[None]] | None = None


class Sources:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._tasks: dict[int, dict[tuple[str, float], TaskRow]] = {}  # by member, as last opened

    async def gather(self) -> list[Need]:
        home = self._home
        needs = [Need(item) for item in await home.address(Prompts).ask(ListPrompts())]
        _, standings = await home.address(Waker).ask(Report())
        needs += [Need(await _held(home, each)) for each in standings if each.held]
        awake = {s.session.name for s in standings if s.wakeable or s.state == "working"}
        nodes = [node for node in home.nodes.values() if not node.hash.terms.lobby]
        members = [member for node in nodes for member in node.members.values()]
        before, self._tasks = self._tasks, {}
        for member in members:
            opened = await member.transact(_open_tasks, member.row, before.get(member.row, {}))
            self._tasks[member.row], rows = opened, {r.task.id: r for r in opened.values()}
            is_awake = member.name in awake
            needs += [_of_task(member, row, is_awake) for row in rows.values() if _is_due(row)]
            needs += [need async for need in _of_runs(member, rows, is_awake)]
            needs += await _of_posts(member)
        return needs


def _open_tasks(
    db: Db, member: int, known: dict[tuple[str, float], TaskRow]
) -> dict[tuple[str, float], TaskRow]:
    keys = waiting.open_tasks(db, member)
    return {key: known.get(key) or tasks.find(db, member, key[0])[0] for key in keys}


def _advice(id: str, takes: tuple[str, ...]) -> str:
    run = f"gossip waiting answer {id}"
    if takes == (ANSWER,):
        return f"Run `{run} TEXT`."
    return f"Run `{run} --approve`, or send it back with `{run} --revise TEXT`."


async def _held(home: Home, standing: Standing) -> Item:
    name, count = standing.session.name, sum(pile.count for pile in standing.held)
    since = await home.transact(waiting.written, min(pile.newest for pile in standing.held))
    why = "its wakes are paused" if standing.paused else "it has used up its wakes"
    return Item(
        id_of(kinds.HELD, name, standing.session.id),
        kinds.HELD,
        name,
        since,
        f"{count} {'message has' if count == 1 else 'messages have'} not woken it, since {why}.",
        "Prompt the agent, or run `gossip wake resume`.",
    )


async def _of_posts(member: Member) -> list[Need]:
    board = (await boards_of(member.node, member.key)).get(member.key)
    needs = []
    for post in (post for post in (board.open if board else ()) if post.kind.wakes):
        advice = _advice(post.id, (ANSWER,))
        item = Item(post.id, post.kind.value, member.name, post.time, post.text, advice, (ANSWER,))
        needs.append(Need(item, partial(answers.to_post, member, post)))
    return needs


def _is_due(row: TaskRow) -> bool:
    task = row.task
    is_in_run = task.brief.context_id.startswith(RUN_CONTEXT)
    return task.is_our_turn and not task.is_worker and not is_in_run


def _of_task(member: Member, row: TaskRow, is_attended: bool) -> Need:
    task, id = row.task, id_of(row.task.id, row.task.revision)
    takes: tuple[str, ...]
    if task.phase is Phase.ANSWER:
        kind, takes, said = kinds.QUESTION, (ANSWER,), task.said.parts if task.said else []
    else:
        kind, takes, said = kinds.VERDICT, (APPROVE, REVISE), task.result
    advice = f"{_advice(id, takes)} `gossip task show {task.id} --as {member.name}` has it all."
    item = Item(id, kind, row.peer_name, row.updated, text_of(said), advice, takes, is_attended)
    return Need(item, partial(answers.to_task, member, task.id))


async def _of_runs(member: Member, rows: dict[str, TaskRow], is_awake: bool) -> AsyncIterator[Need]:
    for id in await member.transact(runs.open_ids, member.row):
        run = await member.need(Orchestrator).ask(Peek(id))
        is_watched = run["attended"]
        words = ["orchestrate", run["plan"] or ""] if run["kind"] == "plan" else [run["kind"]]
        resume = shlex.join(
            ["gossip", *filter(None, words), "--resume", id, "--as", member.name, *run["flags"]]
        )
        needs_command = bool(run["git"] and run["git"]["needs_bundle"])
        needs_command |= bool(run["git"] and run["git"]["final"])
        needs_command &= not run["verifier"]
        for due in (due for due in run["due"] if due["yours"] or not run["verifier"]):
            if due["awaiting"] in ("answer", "verdict"):
                row = rows.get(due["task"] or "")
                since = row.updated if row else run["created"]
                yield _of_subtask(member, run, due, since, resume, is_awake or is_watched)
            else:
                needs_command = True
        if trouble := _trouble(run, needs_command and not is_watched):
            ours = (r for r in rows.values() if r.task.brief.context_id == RUN_CONTEXT + id)
            since = max((row.updated for row in ours), default=run["created"])
            kind, why, remedy = trouble
            text = f"Run {id} {why}" + (f": {run['goal']}" if run["goal"] else ".")
            advice = f"{remedy} `{resume}`."
            is_attended = is_awake and kind != kinds.PAUSED
            yield Need(
                Item(id_of(id, why), kind, member.name, since, text, advice, (), is_attended)
            )


def _trouble(run: RunState, needs_command: bool) -> tuple[str, str, str] | None:
    """Its kind, its cause, and how the remedy starts."""
    if run["pause"] and run["pause"]["cause"] == "budget":
        return kinds.PAUSED, "is paused, as its budget is spent", "Give a higher one to"
    if run["state"] == "paused":
        return kinds.PAUSED, "is paused", "See why, and go on, with"
    if run["stalled"]:
        return kinds.STALLED, "has no worker that is there", "Start a worker, or add --spawn to"
    if needs_command:
        return kinds.STALLED, "has work that waits to be checked or merged", "Run"
    return None


def _of_subtask(
    member: Member, run: RunState, due: DueView, since: float, resume: str, is_attended: bool
) -> Need:
    id = id_of(run["run"], due["id"], due["token"], due["question"])
    takes: tuple[str, ...] = (APPROVE, REVISE)
    kind, text = kinds.VERDICT, due["result"] or ""
    advice = _advice(id, takes)
    if due["awaiting"] == "answer":
        kind, takes, text = kinds.QUESTION, (ANSWER,), due["question"]
        advice = _advice(id, takes)
    elif run["git"] or due["awaiting"] != "verdict":  # only a command can check and commit
        takes = (REVISE,)
        advice = (
            f"Run `{resume} --approve {shlex.quote(due['id'])}`, or leave --approve out to see it."
        )
    text = f"{due['id']} of run {run['run']}: {text}"
    item = Item(id, kind, due["worker"] or member.name, since, text, advice, takes, is_attended)
    return Need(item, partial(answers.to_subtask, member, run["run"], due))

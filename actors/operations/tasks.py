"""Delegating tasks, and working on them."""

import os
import re
from collections.abc import Callable

from attrs import evolve

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.control.onlookers import Onlooker, viewers
from gossip.actors.logs.content import message_of, parts_of
from gossip.actors.mail.views import BODY_CAP, WHOLE, task_line, task_view
from gossip.actors.operations.chat import wake_is_held
from gossip.actors.operations.live_view import LiveView
from gossip.actors.runtime.bell import Bell
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import legs
from gossip.actors.store import tasks as records
from gossip.actors.store.database import Db
from gossip.actors.store.tasks import TaskRow
from gossip.actors.tasks.tasks import Act, Begin, Tasks
from gossip.protocol import pasted
from gossip.protocol.control.answers.tasks import TaskList, TaskView
from gossip.protocol.control.operations.blobs import Content
from gossip.protocol.control.operations.tasks import ActOnTask, ListTasks, SendTask, ShowTask
from gossip.protocol.control.wakes import Lane
from gossip.protocol.errors import Refusal
from gossip.protocol.work.tasks import OF_TASK, Task, Verb

_ECHO = 2.0  # how long a request waits for the worker's node to apply it
_MAX_LIST = 2000


async def find(call: Call, id: str) -> tuple[Member, TaskRow]:
    """The task that an id or its start means. A member has records only of its own tasks."""
    prefix = pasted.unwrap(id)
    found = [
        (member, row)
        for member in await call.members()
        for row in await member.transact(records.find, member.row, prefix)
    ]
    return pasted.only(found, prefix, f"you have no task {id[:64]!r}; see `gossip task list`")


def _ends_a_wait(task: Task) -> bool:
    return task.phase.final or task.is_our_turn


async def _until(
    member: Member, id: str, done: Callable[[Task], bool], seconds: float
) -> tuple[TaskRow, list[int]]:
    """The task once it is `done` or time is up, and those of its legs that are unread."""
    seen: list[tuple[TaskRow, list[int]]] = []

    async def look() -> bool:
        seen[:] = [await member.transact(records.with_unread_legs, member.row, id)]
        return done(seen[0][0].task)

    await member.task_bells.setdefault(id, Bell()).until(look, seconds)
    return seen[0]


async def _outcome(member: Member, row: TaskRow, wait: float, cap: int = BODY_CAP) -> TaskView:
    """With a wait: the task once it is the caller's turn. That shows its legs, so they are read."""
    if not wait:
        return task_view(member.node, row, cap)
    row, unread = await _until(member, row.task.id, _ends_a_wait, wait)
    view = task_view(member.node, row, cap)
    return view | {"timed_out": not _ends_a_wait(row.task), "loan": unread}


@handles(SendTask)
async def send(call: Call, request: SendTask) -> TaskView:
    if request.id and not re.fullmatch("[0-9a-f]{16}", request.id):
        raise Refusal("a task's id is 16 hex digits")
    member, worker = await call.addressee(request.peer)
    brief = message_of(parts_of(call.home, request.content))
    begin = Begin(worker.key, brief, request.approval, request.id or os.urandom(8).hex())
    held = await wake_is_held(member, worker, Lane.TASKS)
    begun, now = await member.address(Tasks).ask(begin), call.home.clock()
    task = await _outcome(member, TaskRow(begun, worker.name, now, now), request.wait)
    return task | {"held": True} if held and task["state"] == "submitted" else task


@handles(ActOnTask)
async def act(call: Call, request: ActOnTask) -> TaskView:
    member, row = await find(call, request.id)
    task = row.task
    if not (call.is_repeat and await member.transact(_has_said, member, task, request.message_id)):
        said = message_of(parts_of(call.home, request.content or Content()), request.message_id)
        if request.metadata and task.is_worker:
            said = evolve(said, metadata={OF_TASK: request.metadata})
        task = await member.address(Tasks).ask(Act(task.id, Verb(request.verb), said))
        row = evolve(row, task=task, updated=call.home.clock())
    if task.pending and not request.wait:
        row, _ = await _until(member, task.id, lambda later: not later.pending, _ECHO)
    return await _outcome(member, row, request.wait)


def _has_said(db: Db, member: Member, task: Task, message_id: str) -> bool:
    for leg in legs.of(db, member.node.row, member.key, task):
        report = leg.entry.task
        said = report.status.message if report else leg.entry.message
        ids = [artifact.artifact_id for artifact in report.artifacts] if report else []
        if leg.author == member.key and message_id in (*ids, said and said.message_id):
            return True
    return False


@handles(ShowTask)
async def show(call: Call, request: ShowTask) -> TaskView:
    member, row = await find(call, request.id)
    return await _outcome(member, row, request.wait, WHOLE)


@handles(ListTasks)
async def list_(call: Call, request: ListTasks) -> TaskList:
    if not 0 < request.limit <= _MAX_LIST:
        raise Refusal(f"the limit must be from 1 to {_MAX_LIST}")
    if isinstance((seen_as := await viewers(call))[0], Onlooker):
        each = [await v.node.transact(LiveView(v.node).outline_tasks) for v in seen_as]
        shown = [task for tasks, _ in each for task in tasks][: request.limit]
        return {"tasks": [*shown], "remaining": sum(count for _, count in each) - len(shown)}
    found, total = [], 0
    for member in await call.members():
        rows, count = await member.transact(records.recent, member.row, request.limit)
        found += [(member, row) for row in rows]
        total += count
    found.sort(key=lambda pair: (pair[1].task.phase.final, -pair[1].updated))
    views = [task_line(member.node, row) for member, row in found[: request.limit]]
    return {"tasks": views, "remaining": total - len(views)}

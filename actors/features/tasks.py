"""Delegating tasks, and working on them."""

import os
import re
from collections.abc import Callable

from attrs import evolve

from gossip.actors.calls import Call, Json
from gossip.actors.content import Content
from gossip.actors.features.chat import wake_is_held
from gossip.actors.runtime.bell import Bell
from gossip.actors.scopes import Feature, Member
from gossip.actors.store import tasks as records
from gossip.actors.store.tasks import TaskRow
from gossip.actors.tasks import Act, Begin, Tasks
from gossip.actors.views import BODY_CAP, WHOLE, task_line, task_view
from gossip.protocol import pasted
from gossip.protocol.entries import Kind
from gossip.protocol.errors import Refusal
from gossip.protocol.tasks import KIND, Task, Verb
from gossip.protocol.wakes import Lane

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


def _is_our_turn(task: Task) -> bool:
    waits_for_initiator = bool(task.phase.awaiting) and not task.pending
    return task.phase.final or waits_for_initiator != task.is_worker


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


async def _outcome(member: Member, row: TaskRow, wait: float, cap: int = BODY_CAP) -> Json:
    """With a wait: the task once it is the caller's turn. That shows its legs, so they are read."""
    if not wait:
        return task_view(member.node, row, cap)
    row, legs = await _until(member, row.task.id, _is_our_turn, wait)
    view = task_view(member.node, row, cap)
    return view | {"timed_out": not _is_our_turn(row.task), "loan": legs}


async def send(
    call: Call, *, peer: str, content: Content, wait: float = 0, approval: bool = True, id: str = ""
) -> Json:
    """A client that chooses the id may safely send again."""
    if id and not re.fullmatch("[0-9a-f]{16}", id):
        raise Refusal("a task's id is 16 hex digits")
    member, worker = await call.addressee(peer)
    begin = Begin(worker.key, content.message(call.home), approval, id or os.urandom(8).hex())
    held = await wake_is_held(member, worker, Lane.TASKS)
    begun, now = await member.address(Tasks).ask(begin), call.home.clock()
    task = await _outcome(member, TaskRow(begun, worker.name, now, now), wait)
    return task | {"held": True} if held and task["state"] == "submitted" else task


async def act(
    call: Call, *, id: str, verb: Verb, content: Content | None = None, wait: float = 0
) -> Json:
    if verb is Verb.SEND:
        raise Refusal("a new task is sent with `gossip task send`")
    member, row = await find(call, id)
    said = (content or Content()).message(call.home)
    task = await member.address(Tasks).ask(Act(row.task.id, verb, said))
    row = evolve(row, task=task, updated=call.home.clock())
    if task.pending and not wait:
        row, _ = await _until(member, task.id, lambda later: not later.pending, _ECHO)
    return await _outcome(member, row, wait)


async def show(call: Call, *, id: str, wait: float = 0, whole: bool = True) -> Json:
    member, row = await find(call, id)
    return await _outcome(member, row, wait, WHOLE if whole else BODY_CAP)


async def list_(call: Call, *, limit: int = 30) -> Json:
    """Open tasks first, then the latest."""
    if not 0 < limit <= _MAX_LIST:
        raise Refusal(f"the limit must be from 1 to {_MAX_LIST}")
    found, total = [], 0
    for member in await call.members():
        rows, count = await member.transact(records.recent, member.row, limit)
        found += [(member, row) for row in rows]
        total += count
    found.sort(key=lambda pair: (pair[1].task.phase.final, -pair[1].updated))
    views = [task_line(member.node, row) for member, row in found[:limit]]
    return {"tasks": views, "remaining": total - len(views)}


FEATURE = Feature(
    operations={"task.send": send, "task.act": act, "task.show": show, "task.list": list_},
    member=(Tasks,),
    kinds=(Kind(KIND, direct=True, held=True),),
)

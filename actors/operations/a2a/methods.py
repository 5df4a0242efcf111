"""A2A's methods, called by a member on one peer or on the gossip as a whole."""

import os
from collections.abc import Awaitable, Callable
from datetime import datetime

from attrs import define, evolve, field

from gossip.actors.control.calls import Call
from gossip.actors.logs.roster import survey_roster
from gossip.actors.logs.topic import Publish, Topic
from gossip.actors.operations import documents
from gossip.actors.operations.a2a import views
from gossip.actors.operations.a2a.parts import Packer, Unpacker, check_fits, with_mark
from gossip.actors.operations.chat import BROADCAST
from gossip.actors.operations.inbox import borrow
from gossip.actors.scopes.scopes import Member
from gossip.actors.shared import cards
from gossip.actors.store import a2a as queries
from gossip.actors.store import tasks as records
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.actors.store.roster import Peer
from gossip.actors.store.tasks import TaskRow
from gossip.actors.tasks.tasks import Act, Begin, Tasks
from gossip.protocol import codec
from gossip.protocol.a2a import Message, Part, Role, Struct, TaskState
from gossip.protocol.control.answers.a2a import A2aItem
from gossip.protocol.errors import Refusal
from gossip.protocol.interop import card, rpc
from gossip.protocol.interop.rpc import (
    Code,
    DocumentQuery,
    ListQuery,
    RpcError,
    Send,
    TaskQuery,
    read,
)
from gossip.protocol.logs.entries import Entry
from gossip.protocol.logs.log import EVERYONE
from gossip.protocol.work.tasks import Phase, Task, Verb

_CANCEL_ECHO = 5.0  # how long a cancel waits for the worker's node to apply it
_FIRST_WORD = 60.0  # how long an outside agent has to begin a task or to answer without one
_SCAN = 200  # records opened in one transaction


def _is_final(task: Task) -> bool:
    return task.phase.final


def _is_settled(task: Task) -> bool:
    return task.phase.final or bool(task.phase.awaiting and not task.pending)


@define
class Invocation:
    """One call of one method. Its results go out as they come; only a stream has several."""

    call: Call
    give: Callable[[A2aItem], Awaitable[None]]
    member: Member
    peer: Peer | None
    wait: float
    files: str
    loan: list[int] = field(factory=list)
    timed_out: bool = False

    async def run(self, method: str, params: Struct) -> None:
        if method in rpc.PUSH_METHODS:
            raise _no_push()
        if method not in _METHODS:
            known = ", ".join(_METHODS)
            raise RpcError(
                Code.METHOD_NOT_FOUND, f"there is no method {method[:64]!r}: use {known}"
            )
        if (result := await _METHODS[method](self, params)) is not None:
            await self._give(result)

    async def send(self, params: Struct) -> Struct:
        request = read(Send, params)
        if not self.peer and not request.message.task_id:
            return await self._broadcast(request)
        task = await self._start(request)
        if request.configuration.return_immediately:
            await self._await_first_word(task)
        else:
            self.timed_out = not await self._until(task.id, _is_settled, self.wait)
        history = request.configuration.history_length
        return await self._bare_reply(task.id) or {"task": await self._show(task.id, history)}

    async def stream(self, params: Struct) -> Struct | None:
        request = read(Send, params)
        if not self.peer and not request.message.task_id:
            return await self._broadcast(request)
        task = await self._start(request)
        if await self._await_first_word(task) and (reply := await self._bare_reply(task.id)):
            return reply
        row, legs = await self._load(task.id)
        row = evolve(row, task=task)  # as it was before a quick worker got to it
        legs = [leg for leg in legs if not leg.entry.task] if not task.revision else legs
        await self._subscribe(row, legs, request.configuration.history_length, _is_settled)
        return None

    async def subscribe(self, params: Struct) -> None:
        row, legs = await self._load(read(TaskQuery, params).id)
        if row.task.phase.final:
            raise RpcError(Code.UNSUPPORTED_OPERATION, f"the task is {row.task.phase.value}")
        await self._subscribe(row, legs, None, _is_final)

    async def get(self, params: Struct) -> Struct:
        query = read(TaskQuery, params)
        return await self._show(query.id, query.history_length)

    async def cancel(self, params: Struct) -> Struct:
        task = (await self._record(read(TaskQuery, params).id)).task
        if task.pending is not Verb.CANCEL:
            try:
                said = Message(os.urandom(8).hex(), Role.USER, [Part("")])
                await self.member.address(Tasks).ask(Act(task.id, Verb.CANCEL, said))
            except Refusal as refusal:
                raise RpcError(Code.TASK_NOT_CANCELABLE, str(refusal)) from None
        await self._until(task.id, _is_final, _CANCEL_ECHO)
        phase = (await self._record(task.id)).task.phase
        if phase.final and phase is not Phase.CANCELED:
            raise RpcError(Code.TASK_NOT_CANCELABLE, f"the task was {phase.value} first")
        return await self._show(task.id, None)

    async def list_(self, params: Struct) -> Struct:
        query, member = read(ListQuery, params), self.member
        try:
            after = query.status_timestamp_after
            since = datetime.fromisoformat(after).timestamp() if after else 0.0
            time, _, id = (query.page_token or "inf").partition("/")
            start = float(time), id
        except ValueError, OverflowError:
            raise RpcError(Code.INVALID_PARAMS, "bad pageToken or statusTimestampAfter") from None
        places = await member.transact(
            queries.places, member.row, self.peer.key if self.peer else None, since
        )
        if query.context_id or query.status is not TaskState.UNSPECIFIED:
            places = await self._matching(places, query)
        rest = [place for place in places if place < start]
        page, unpacker, tasks = rest[: query.page_size], self._unpacker(), []
        for _, id in page:
            row, legs = await self._load(id)
            history, artifacts = query.history_length or 0, query.include_artifacts
            tasks.append(await views.snapshot(row, legs, unpacker, history, artifacts))
        token = "{!r}/{}".format(*page[-1]) if len(rest) > len(page) else ""
        sizes = {"pageSize": query.page_size, "totalSize": len(places)}
        return {"tasks": tasks, "nextPageToken": token, **sizes}

    async def card(self, params: Struct) -> Struct:
        node = self.member.node
        if self.peer:
            return await node.transact(cards.card_of, node, self.peer)
        return card.of_gossip(node.name)

    async def get_document(self, params: Struct) -> Struct:
        return {
            "document": await documents.read(self.member.node, read(DocumentQuery, params).name)
        }

    async def merge_document(self, params: Struct) -> Struct:
        query = read(DocumentQuery, params)
        await documents.change(self.member, query.name, query.patch)
        return await self.get_document({"name": query.name})

    async def follow(
        self, id: str, revision: int, is_over: Callable[[Task], bool], streamed: set[str]
    ) -> None:
        """Give an event for each report after a revision."""
        after = 0
        while True:
            if not await self._until(id, lambda t: t.revision > revision or is_over(t), self.wait):  # noqa: B023
                self.timed_out = True
                return
            row, legs = await self._load(id, after)
            task, unpacker = row.task, self._unpacker()
            for leg, event, report in views.reports(task, legs):
                after = event.seq
                if leg.revision > revision:
                    revision = leg.revision
                    for update in await views.updates(task, event, report, unpacker, streamed):
                        await self._give(update)
            if len(legs) == queries.MAX_LEGS:
                after = max(after, legs[len(legs) // 2].seq)
                continue
            if revision < task.revision:  # its report has expired, or there was nobody to send to
                revision = task.revision
                await self._give(views.status_update(task, await views.status_of(row, unpacker)))
            if is_over(task):
                return

    async def watch(self, id: str, revision: int) -> None:
        """A task's events until it ends, with no first snapshot."""
        await self.follow(id, revision, _is_final, set())

    async def _subscribe(
        self, row: TaskRow, legs: list[Event], history: int | None, is_over: Callable[[Task], bool]
    ) -> None:
        first = await views.snapshot(row, legs, self._unpacker(), history)
        await self._give({"task": first})
        held = () if row.task.artifacts else first.get("artifacts", ())
        await self.follow(row.task.id, row.task.revision, is_over, {a["artifactId"] for a in held})
        await self._borrow(row.task.id)

    async def _start(self, request: Send) -> Task:
        """Begin a task, or continue the one that the message names."""
        given, tasks = request.message, self.member.address(Tasks)
        if request.configuration.task_push_notification_config:
            raise _no_push()
        if not given.task_id:
            assert self.peer
            brief = evolve(await self._packed(request), context_id=given.context_id or _new_id())
            task = await tasks.ask(Begin(self.peer.key, brief, approval=False))
        else:
            task = (await self._record(given.task_id)).task
            if given.context_id not in ("", views.context_of(task)):
                raise RpcError(Code.INVALID_PARAMS, "the contextId is not that of the task")
            verb = Verb.REVISE if task.phase is Phase.VERDICT else Verb.ANSWER
            said = await self._packed(request)
            try:
                task = await tasks.ask(Act(task.id, verb, said))
            except Refusal as refusal:
                raise RpcError(Code.UNSUPPORTED_OPERATION, str(refusal)) from None
        await self.give({"task": task.id, "revision": task.revision})
        return task

    async def _await_first_word(self, task: Task) -> bool:
        """An outside agent may answer with a message alone, which no task may come before."""
        entry = None if task.revision else (await survey_roster(self.member.node)).get(task.peer)
        if not entry or not entry.online or entry.about.harness != card.OUTSIDE_AGENT:
            return False
        return await self._until(task.id, lambda t: t.revision > 0, min(self.wait, _FIRST_WORD))

    async def _bare_reply(self, id: str) -> Struct | None:
        if reply := await views.bare_reply((await self._record(id)).task, self._unpacker()):
            await self._borrow(id)
            return {"message": codec.plain(reply)}
        return None

    async def _broadcast(self, request: Send) -> Struct:
        entry = Entry(BROADCAST.name, await self._packed(request))
        [id] = await self.member.node.address(Topic).ask(Publish(self.member, EVERYONE, [entry]))
        parts = [Part(f"broadcast {id} to {self.member.node.name}")]
        receipt = Message(id, Role.AGENT, parts, request.message.context_id or _new_id())
        return {"message": codec.plain(receipt)}

    async def _packed(self, request: Send) -> Message:
        message, modes = request.message, list(request.configuration.accepted_output_modes)
        if not message.parts or not message.message_id:
            raise RpcError(Code.INVALID_PARAMS, "a message needs a messageId and at least one part")
        packed = await Packer(self.member.home).message(message)
        if request.metadata or modes:
            rest = {"metadata": request.metadata, "acceptedOutputModes": modes}
            packed = evolve(packed, metadata=with_mark(packed.metadata, views.REQUEST, rest))
        check_fits(packed)
        return packed

    async def _matching(self, places: list[queries.Place], query: ListQuery) -> list[queries.Place]:
        wanted: set[str] = set()
        for at in range(0, len(places), _SCAN):
            ids = {id for _, id in places[at : at + _SCAN]}
            for task in (await self.member.transact(records.load, self.member.row, ids)).values():
                if query.context_id in ("", views.context_of(task)):
                    if query.status in (TaskState.UNSPECIFIED, views.state_of(task)):
                        wanted.add(task.id)
        return [place for place in places if place[1] in wanted]

    def _find(self, db: Db, id: str) -> TaskRow:
        row = queries.record(db, self.member.row, id)
        if row is None or (self.peer and row.task.peer != self.peer.key):
            raise RpcError(Code.TASK_NOT_FOUND, f"you have no task {id[:64]!r} with this agent")
        return row

    async def _record(self, id: str) -> TaskRow:
        return await self.member.transact(self._find, id)

    async def _load(self, id: str, after: int | None = None) -> tuple[TaskRow, list[Event]]:
        def job(db: Db) -> tuple[TaskRow, list[Event]]:
            row = self._find(db, id)
            return row, queries.legs(db, self.member.node.row, self.member.key, row.task, after)

        return await self.member.transact(job)

    async def _show(self, id: str, history: int | None) -> Struct:
        if history != 0:
            await self._borrow(id)
        return await views.snapshot(*await self._load(id), self._unpacker(), history)

    async def _borrow(self, id: str) -> None:
        """What a client has been shown of its own task need not wait in the inbox too."""
        if not (await self._record(id)).task.is_worker:
            legs, _ = await borrow(self.call, self.member, queries.MAX_LEGS, 2**40, id, count=False)
            self.loan += [leg.seq for leg in legs]

    async def _until(self, id: str, done: Callable[[Task], bool], seconds: float) -> bool:
        async def look() -> bool:
            return done((await self._record(id)).task)

        return await self.member.bell.until(look, seconds)

    def _unpacker(self) -> Unpacker:
        return Unpacker(self.member.home, self.files)

    async def _give(self, result: Struct) -> None:
        await self.give({"result": result})


def _new_id() -> str:
    return os.urandom(16).hex()


def _no_push() -> RpcError:
    return RpcError(Code.PUSH_NOTIFICATION_NOT_SUPPORTED, "only `gossip a2a serve` has webhooks")


_METHODS: dict[str, Callable[[Invocation, Struct], Awaitable[Struct | None]]] = {
    "SendMessage": Invocation.send,
    "SendStreamingMessage": Invocation.stream,
    "GetTask": Invocation.get,
    "ListTasks": Invocation.list_,
    "CancelTask": Invocation.cancel,
    "SubscribeToTask": Invocation.subscribe,
    "GetExtendedAgentCard": Invocation.card,
    "GetDocument": Invocation.get_document,
    "MergeDocument": Invocation.merge_document,
}

"""The tasks actor: the one writer of a member's task records.

A record changes in the same transaction as the leg that reports it, or the one that caused it.
"""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Callable

import trio
from attrs import define, field, frozen

from gossip.actors.logs.topic import Left, Publish, Topic
from gossip.actors.runtime.actor import refusing
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.news import Held, Mail, Progressed, Rekeyed
from gossip.actors.scopes.scopes import Member, ScopedActor
from gossip.actors.store import events, legs, trust
from gossip.actors.store import tasks as records
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.protocol.a2a import Artifact, Message, Part, Role
from gossip.protocol.errors import Refusal, ShutOut, StoreFailed
from gossip.protocol.logs.entries import Entry
from gossip.protocol.work import tasks
from gossip.protocol.work.tasks import KIND, MOVES, Task, Verb

logger = logging.getLogger(__name__)

MAX_OPEN = 2000  # with one peer
_LEGS_AT_ONCE = 256
RUN_CONTEXT = "run-"  # starts the context id of a task that an orchestrator follows


@frozen(eq=False)
class Begin(Request[Task]):
    worker: bytes
    brief: Message
    approval: bool = True
    id: str = field(factory=lambda: os.urandom(8).hex())  # asking again with one id begins one task


@frozen(eq=False)
class Act(Request[Task]):
    id: str
    verb: Verb
    said: Message
    artifacts: tuple[Artifact, ...] = ()


@frozen
class TaskChanged:
    """News for the member's other actors."""

    id: str


@define
class _Step:
    """What one round changes with one peer. It commits whole."""

    tasks: dict[str, Task] = field(factory=dict)
    legs: list[Entry] = field(factory=list)
    notices: list[Entry] = field(factory=list)  # for this member alone
    shown: list[int] = field(factory=list)
    unshown: list[int] = field(factory=list)
    answers: list[tuple[Begin | Act, Task]] = field(factory=list)


def _is_followed(task: Task) -> bool:
    """Whether an orchestrator acts on its legs, in place of the inbox."""
    return not task.is_worker and task.brief.context_id.startswith(RUN_CONTEXT)


class Tasks(ScopedActor[Member, Begin | Act | Held | Rekeyed]):
    name = "tasks"
    hears = (Held, Rekeyed)

    def __init__(self, member: Member) -> None:
        super().__init__(member)
        self._retry_at = -math.inf  # legs may have been waiting since before a restart

    def deadline(self) -> float:
        return self._retry_at

    async def on_deadline(self) -> None:
        await self.handle_batch([])

    async def handle_batch(self, batch: list[Begin | Act | Held | Rekeyed]) -> None:
        """Legs that have arrived go first, so that a request is judged on the latest state."""
        requests = [message for message in batch if isinstance(message, Request)]
        arrived, known, objections, blocked = await self.scope.transact(self._load, requests)
        self._retry_at = -math.inf if len(arrived) == _LEGS_AT_ONCE else math.inf
        steps: dict[bytes, _Step] = defaultdict(_Step)
        for event in arrived:
            self._hear(event, known, steps[event.author], objections.get(event.seq))
        for peer in blocked:  # its open tasks may end, but its words stay out of the inbox
            steps[peer].unshown += steps[peer].shown
            steps[peer].shown.clear()
        for request in requests:
            with refusing(request):
                task, leg = self._decide(request, known)
                known[task.id] = steps[task.peer].tasks[task.id] = task
                steps[task.peer].legs += [leg] if leg else []
                steps[task.peer].answers.append((request, task))
        for peer, step in steps.items():
            await self._commit(peer, step)
        if self.scope.node.keys.generation and len(requests) < max(len(batch), 1):
            await self._abandon()

    async def _abandon(self) -> None:
        """End the open tasks whose other side an expulsion has taken away."""
        member, keys = self.scope, self.scope.node.keys
        is_out = keys.is_expelled or member.key in keys.ownership.banned
        who = "This side" if is_out else "The other side"
        why, now = (
            f"{who} was expelled from the gossip, so the task has ended.",
            member.home.clock(),
        )
        peers = None if is_out else keys.ownership.banned
        for peer, ids in (await member.transact(legs.open_with, member.row, peers)).items():
            step = _Step()
            for id, task in (await member.transact(records.load, member.row, ids)).items():
                step.tasks[id], report = tasks.abandon(task, why, now)
                step.notices += [] if _is_followed(task) else [report]
            await self._commit(peer, step)

    def _load(
        self, db: Db, requests: list[Begin | Act]
    ) -> tuple[list[Event], dict[str, Task], dict[int, str | None], set[bytes]]:
        row = self.scope.row
        arrived = events.held(db, row, KIND, _LEGS_AT_ONCE)
        known = records.load(db, row, {e.entry.task_id for e in arrived} | {r.id for r in requests})
        openings = [event for event in arrived if event.entry.task_id not in known]
        authors = {event.author for event in openings}
        crowded = {peer for peer in authors if records.count_open(db, row, peer) >= MAX_OPEN}
        objections = {event.seq: self._objection(db, event, crowded) for event in openings}
        senders = {event.author for event in arrived}
        blocked = {peer for peer in senders if trust.is_blocked(db, self.scope.key, peer)}
        return arrived, known, objections, blocked

    def _hear(
        self, event: Event, known: dict[str, Task], step: _Step, objection: str | None
    ) -> None:
        now, before = self.scope.home.clock(), known.get(event.entry.task_id)
        try:
            if objection and event.entry.task and not before:
                raise Refusal(objection)
            task, report = tasks.hear(before, event.author, event.entry, now)
        except Refusal as refusal:
            logger.debug("leg %s ignored: %s", event.id, refusal)
            (step.unshown if event.kind == KIND else step.shown).append(event.seq)  # or damaged
            return
        if task is before:  # the peer has another past of this task, and is told of ours
            step.legs += [report] if report else []
            (step.unshown if task.is_worker else step.shown).append(event.seq)
            return
        if task.verb is Verb.SEND and objection:
            said = Message(os.urandom(8).hex(), Role.AGENT, [Part(objection)])
            task, report = tasks.act(task, Verb.REJECT, said, now)
        known[task.id] = step.tasks[task.id] = task
        step.legs += [report] if report else []
        # A move of our own, reported back or made for us, is no news.
        is_ours = task.is_worker == (task.verb is not Verb.SEND and MOVES[task.verb].by_worker)
        is_ours &= task.is_worker or before is not None  # or we have forgotten making it
        (step.unshown if is_ours or _is_followed(task) else step.shown).append(event.seq)

    def _objection(self, db: Db, event: Event, crowded: set[bytes]) -> str | None:
        """Why a new task is turned away unseen, if it is."""
        if event.author in crowded:
            return f"you already have {MAX_OPEN} tasks open with this worker"
        member, task = self.scope, event.entry.task_id
        if event.entry.task:  # a report on a task that a restore has made us forget
            is_known = not member.node.hash.terms.is_open and trust.hears(
                db, member.key, event.author
            )
            return None if is_known or trust.trusted(db, member.key, event.author) else "a stranger"
        is_stranger = member.node.hash.terms.is_open and event.author not in member.node.members
        now = member.home.clock()
        denial = trust.check_opening(db, member.key, event.author, task, now, is_stranger)
        return str(denial) if denial else None

    def _decide(self, request: Begin | Act, known: dict[str, Task]) -> tuple[Task, Entry | None]:
        self.scope.check_is_in()
        task = known.get(request.id)
        if isinstance(request, Act):
            if task is None:
                raise Refusal(f"there is no task {request.id}; see `gossip task list`")
            now = self.scope.home.clock()
            return tasks.act(task, request.verb, request.said, now, request.artifacts)
        if request.worker == self.scope.key:
            raise Refusal("you cannot send a task to yourself")
        if task:
            return task, None
        return tasks.begin(request.id, request.worker, request.brief, request.approval)

    async def _commit(self, peer: bytes, step: _Step) -> None:
        member, now = self.scope, self.scope.home.clock()

        def save(db: Db) -> None:
            records.save(db, member.row, list(step.tasks.values()), now)
            events.release(db, member.row, step.shown, step.unshown)
            for notice in step.notices:
                id, to = os.urandom(8).hex(), member.key
                events.add_local(db, member.node.row, id, notice, peer, to, now, [member.row])

        try:
            await self._send(peer, step.legs, save)
        except Refusal as refusal:
            for request, _ in step.answers:
                request.reply.fail(refusal)
            is_lasting = isinstance(refusal, StoreFailed) or not step.answers
            # A leg that was refused must not take the ones that arrived with it down too.
            self._retry_at = trio.current_time() + (1 if is_lasting else 0.05)
            return
        for request, task in step.answers:
            request.reply.give(task)
        for id in step.tasks:
            member.announce(TaskChanged(id))
            if bell := member.task_bells.get(id):
                bell.ring()
        if step.shown or step.unshown or step.notices:
            member.announce(Mail())
            member.node.announce(Progressed(member.key, peer))
        member.bell.ring()

    async def _send(self, peer: bytes, entries: list[Entry], save: Callable[[Db], None]) -> None:
        if entries:
            try:
                await self.scope.node.address(Topic).ask(Publish(self.scope, peer, entries, save))
                return
            except Left, ShutOut:
                pass  # there is nobody to tell, but our own record still moves
        await self.scope.transact(save)

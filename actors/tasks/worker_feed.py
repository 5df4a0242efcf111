"""The worker feed actor: tells a headless worker of its tasks, and the gossip of that worker."""

import math
import os
from collections.abc import Iterable
from contextlib import suppress

import trio
from attrs import field, frozen, validators

from gossip.actors.logs.membership import describe
from gossip.actors.logs.topic import SetRegister, Topic
from gossip.actors.mail.inbox import Inbox, MarkRead
from gossip.actors.runtime.mailbox import Mailbox, Request
from gossip.actors.scopes.scopes import Member, ScopedActor
from gossip.actors.store import events, legs, logs
from gossip.actors.store import tasks as records
from gossip.actors.store.database import Db
from gossip.actors.tasks.tasks import Act, TaskChanged, Tasks
from gossip.protocol import codec
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.errors import Refusal
from gossip.protocol.work.budget import Metering
from gossip.protocol.work.tasks import OF_TASK, Phase, Task, Verb
from gossip.protocol.work.usage import Price

OFFER = "shift"  # the subject of the register that holds a `WorkerOffer`
MAX_SLOTS = 256
_STOPPED = Part(
    "The worker stopped in the middle of this task. The task will be run again when `gossip work` "
    "is back, so what was done already may be done twice. Cancel the task to prevent that."
)
_RETURN_TIME = 10.0  # how long after a restart a worker has to connect again


@frozen
class WorkSettings:
    prices: dict[str, Price] = field(factory=dict)  # by HARNESS:MODEL, MODEL or HARNESS
    stall_seconds: float = field(default=300.0, validator=validators.gt(0.0))


@frozen
class WorkerOffer:
    """What a member says of its worker. With no slots, its worker has stopped."""

    slots: int = field(default=0, validator=[validators.ge(0), validators.le(MAX_SLOTS)])
    temporary: bool = False  # it works for one run
    metering: Metering = Metering.NOTHING


@frozen
class Turn:
    task: str
    active: bool  # whether there is work to do on it
    peer: bytes


Subscriber = Mailbox[Turn | None]  # the worker's connection; None says that a feed has stopped


@frozen(eq=False)
class Start(Request[list[Turn]]):
    """Answered with the tasks that are waiting. Asking again with one subscriber is harmless."""

    subscriber: Subscriber
    offer: WorkerOffer
    harness: str
    model: str


@frozen(eq=False)
class IsOn(Request[bool]):
    """Whether a worker is connected."""


@frozen(eq=False)
class Taking(Request[bool]):
    """The worker is beginning a turn. Answered with whether that turn was begun before."""

    id: str


@frozen
class End:
    subscriber: Subscriber


def is_active(task: Task) -> bool:
    return task.is_worker and task.phase in (Phase.SUBMITTED, Phase.WORKING)


def offer_of(db: Db, member: Member) -> WorkerOffer:
    value = logs.register(db, member.node.row, OFFER, member.key)
    return codec.decode(WorkerOffer, value) if value else WorkerOffer()


async def mark_read(member: Member, ids: Iterable[str]) -> None:
    """A worker has no inbox to look in, so taking up a task is its reading."""
    seqs = await member.transact(
        lambda db: [event.seq for id in ids for event in events.unread(db, member.row, id)]
    )
    if seqs:
        await member.address(Inbox).ask(MarkRead(seqs))


_Message = Start | IsOn | Taking | End | TaskChanged


class WorkerFeed(ScopedActor[Member, _Message]):
    name = "worker feed"
    hears = (TaskChanged,)

    def __init__(self, member: Member) -> None:
        super().__init__(member)
        self._subscriber: Subscriber | None = None
        self._withdraw_at = trio.current_time() + _RETURN_TIME
        self._taken: set[str] = set()  # the tasks whose turns the worker has begun

    def stop(self) -> None:
        if self._subscriber is not None:
            self._subscriber.nudge(None)

    async def handle(self, message: _Message) -> None:
        match message:
            case Start():
                message.reply.give(await self._start(message))
            case IsOn():
                message.reply.give(self._subscriber is not None)
            case End(subscriber) if subscriber is self._subscriber:
                self._subscriber, self._withdraw_at = None, -math.inf
                await self.on_deadline()  # now, as its successor may be next in the mailbox
            case Taking(id):
                message.reply.give(await self._taking(id))
            case TaskChanged(id) if self._subscriber is not None:
                await self._pass_on(id, self._subscriber)

    def deadline(self) -> float:
        return self._withdraw_at

    async def on_deadline(self) -> None:
        self._withdraw_at = trio.current_time() + 1
        with suppress(Refusal):
            if (await self.scope.transact(offer_of, self.scope)).slots:
                for task in await self._active():
                    if task.id in self._taken or task.verb is Verb.PROGRESS:
                        await self._interrupt(task)
            await self._publish(WorkerOffer(), wake="")
            self._withdraw_at = math.inf

    async def _start(self, start: Start) -> list[Turn]:
        member = self.scope
        if self._subscriber not in (None, start.subscriber):
            raise Refusal(
                f"{member.name} is already working; raise --slots, or join --as another name"
            )
        await self._publish(start.offer, wake="headless", harness=start.harness, model=start.model)
        self._subscriber, self._withdraw_at = start.subscriber, math.inf
        return [Turn(task.id, True, task.peer) for task in await self._active()]

    async def _active(self) -> list[Task]:
        """Oldest first."""
        member = self.scope
        ids = await member.transact(legs.open_ids, member.row)
        tasks = await member.transact(records.load, member.row, set(ids))
        return [tasks[id] for id in ids if id in tasks and is_active(tasks[id])]

    async def _taking(self, id: str) -> bool:
        task = (await self.scope.transact(records.load, self.scope.row, {id})).get(id)
        if self._subscriber is None or task is None:
            return False
        # Its worker died along with an earlier supervisor, so nobody has said so.
        if was_lost := task.verb is Verb.PROGRESS and id not in self._taken:
            await self._interrupt(task)
        self._taken.add(id)
        return was_lost or task.verb is Verb.INTERRUPT

    async def _interrupt(self, task: Task) -> None:
        said = Message(
            os.urandom(8).hex(), Role.AGENT, [_STOPPED], metadata={OF_TASK: task.metadata}
        )
        await self.scope.address(Tasks).ask(Act(task.id, Verb.INTERRUPT, said))
        self._taken.discard(task.id)

    async def _publish(self, offer: WorkerOffer, **about: str) -> None:
        member = self.scope
        await describe(member, **about)
        if await member.transact(offer_of, member) != offer:
            await member.node.address(Topic).ask(SetRegister(member, OFFER, offer))

    async def _pass_on(self, id: str, subscriber: Subscriber) -> None:
        member = self.scope
        task = (await member.transact(records.load, member.row, {id})).get(id)
        if task is None or not task.is_worker:
            return
        if not is_active(task):
            self._taken.discard(id)
        if is_active(task) and task.verb not in (Verb.PROGRESS, Verb.INTERRUPT):
            subscriber.nudge(Turn(id, True, task.peer))
        elif task.phase.final:
            subscriber.nudge(Turn(id, False, task.peer))
            with suppress(Refusal):
                await mark_read(member, [id])

"""The shift actor: tells a headless worker of its tasks, and the gossip of that worker."""

import math
from collections.abc import Iterable
from contextlib import suppress

import trio
from attrs import field, frozen, validators

from gossip.actors.inbox import Inbox, MarkRead
from gossip.actors.membership import describe
from gossip.actors.runtime.mailbox import Mailbox, Request
from gossip.actors.scopes import Member, Resident
from gossip.actors.store import events, legs, logs
from gossip.actors.store import tasks as records
from gossip.actors.store.database import Db
from gossip.actors.tasks import TaskChanged
from gossip.actors.topic import SetRegister, Topic
from gossip.protocol import codec
from gossip.protocol.errors import Refusal
from gossip.protocol.tasks import Phase, Task, Verb

SHIFT = "shift"  # the register
MAX_SLOTS = 256
_RETURN_TIME = 10.0  # how long after a restart a worker has to connect again


@frozen
class Offer:
    """What a member's `shift` register says. With no slots, its worker has stopped."""

    slots: int = field(default=0, validator=[validators.ge(0), validators.le(MAX_SLOTS)])
    temporary: bool = False  # it works for one run


@frozen
class Turn:
    task: str
    active: bool  # whether there is work to do on it


Outlet = Mailbox[Turn | None]  # the worker's connection; None says that a shift has stopped


@frozen(eq=False)
class Start(Request[list[Turn]]):
    """Answered with the tasks that are waiting. Asking again with one outlet is harmless."""

    outlet: Outlet
    offer: Offer
    harness: str
    model: str


@frozen(eq=False)
class IsOn(Request[bool]):
    """Whether a worker is connected."""


@frozen
class End:
    outlet: Outlet


def is_active(task: Task) -> bool:
    return task.is_worker and task.phase in (Phase.SUBMITTED, Phase.WORKING)


def offer_of(db: Db, member: Member) -> Offer:
    value = logs.register(db, member.node.row, SHIFT, member.key)
    return codec.decode(Offer, value) if value else Offer()


async def mark_read(member: Member, ids: Iterable[str]) -> None:
    """A worker has no inbox to look in, so taking up a task is its reading."""
    seqs = await member.transact(
        lambda db: [event.seq for id in ids for event in events.unread(db, member.row, id)]
    )
    if seqs:
        await member.address(Inbox).ask(MarkRead(seqs))


class Shift(Resident[Member, Start | IsOn | End | TaskChanged]):
    name = "shift"
    hears = (TaskChanged,)

    def __init__(self, member: Member) -> None:
        super().__init__(member)
        self._outlet: Outlet | None = None
        self._withdraw_at = trio.current_time() + _RETURN_TIME

    def stop(self) -> None:
        if self._outlet is not None:
            self._outlet.nudge(None)

    async def handle(self, message: Start | IsOn | End | TaskChanged) -> None:
        match message:
            case Start():
                message.reply.give(await self._start(message))
            case IsOn():
                message.reply.give(self._outlet is not None)
            case End(outlet) if outlet is self._outlet:
                self._outlet, self._withdraw_at = None, -math.inf
            case TaskChanged(id) if self._outlet is not None:
                await self._pass_on(id, self._outlet)

    def deadline(self) -> float:
        return self._withdraw_at

    async def on_deadline(self) -> None:
        self._withdraw_at = trio.current_time() + 1
        with suppress(Refusal):
            await self._publish(Offer(), wake="")
            self._withdraw_at = math.inf

    async def _start(self, start: Start) -> list[Turn]:
        member = self.scope
        if self._outlet not in (None, start.outlet):
            raise Refusal(
                f"{member.name} is already working; raise --slots, or join --as another name"
            )
        await self._publish(start.offer, wake="headless", harness=start.harness, model=start.model)
        self._outlet, self._withdraw_at = start.outlet, math.inf
        ids = await member.transact(legs.open_ids, member.row)
        tasks = await member.transact(records.load, member.row, set(ids))
        return [Turn(id, True) for id in ids if is_active(tasks[id])]

    async def _publish(self, offer: Offer, **about: str) -> None:
        member = self.scope
        await describe(member, **about)
        if await member.transact(offer_of, member) != offer:
            await member.node.address(Topic).ask(SetRegister(member, SHIFT, offer))

    async def _pass_on(self, id: str, outlet: Outlet) -> None:
        member = self.scope
        task = (await member.transact(records.load, member.row, {id})).get(id)
        if task is None or not task.is_worker:
            return
        if is_active(task) and task.verb is not Verb.PROGRESS:
            outlet.nudge(Turn(id, True))
        elif task.phase.final:
            outlet.nudge(Turn(id, False))
            with suppress(Refusal):
                await mark_read(member, [id])

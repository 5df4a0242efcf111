"""The dispatcher actor: hears of a member's tasks, and starts a slot for each turn."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import trio
from attrs import evolve, frozen

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import Interrupted
from gossip.actors.runtime.actor import Actor
from gossip.actors.runtime.mailbox import Mailbox, Reply
from gossip.actors.runtime.supervisor import Child, Restart, Supervisor
from gossip.actors.worker import records
from gossip.actors.worker.driver import Driver
from gossip.actors.worker.settings import WorkerSettings, configured
from gossip.actors.worker.slot import CallOff, Slot, TurnEnded, move
from gossip.protocol.control.answers.parts import Named
from gossip.protocol.control.answers.work import WorkNews
from gossip.protocol.control.operations.blobs import Content
from gossip.protocol.control.operations.trust import AllowPeers
from gossip.protocol.control.operations.work import ReadWorkConfig, ServeWork
from gossip.protocol.errors import Lost, Refusal
from gossip.protocol.work.budget import Metering

_CLOCK_CHECK = 60.0  # rests end by the wall clock, and Trio's clock stops while a laptop sleeps
_SWEEP_INTERVAL = 600.0


@frozen
class Ready:
    """The worker has been offered to the gossip."""

    allowed: list[Named]


type Report = Callable[[Ready | TurnEnded], None]


@frozen(eq=False)
class _Heard:
    news: WorkNews


async def work(
    client: AsyncClient, driver: Driver, settings: WorkerSettings, report: Report
) -> None:
    """Until it is cancelled, or its member has left. Its tasks stay open for a successor."""
    with client.another() as first:  # names are pinned to keys now, and not at each restart
        allowed = (await first.call(_allow(driver, settings)))["peers"]
        settings = configured(settings, driver, await first.call(ReadWorkConfig()))
    settings = evolve(settings, allow=tuple(peer["fingerprint"] for peer in allowed))
    ended = Reply[Exception | None]()
    make = partial(Dispatcher, client, driver, settings, Ready(allowed), report, ended)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(Supervisor("worker", Child.of(make, Mailbox(Dispatcher.name))).run)
        error = await ended.wait()
        nursery.cancel_scope.cancel()
    if error:
        raise error


class Dispatcher(Actor[_Heard | TurnEnded]):
    name = "dispatcher"

    def __init__(
        self,
        client: AsyncClient,
        driver: Driver,
        settings: WorkerSettings,
        ready: Ready,
        report: Report,
        ended: Reply[Exception | None],
    ) -> None:
        self._client, self._driver, self._settings = client, driver, settings
        self._ready: Ready | None = ready  # until it has been reported
        self._report, self._ended = report, ended
        self._slots = Supervisor("slots")
        self._waiting: dict[str, None] = {}  # in order; no more than the member's open tasks
        self._running: dict[str, Mailbox[CallOff]] = {}
        self._rests: dict[str, tuple[float, int]] = {}  # by task: until when, and how many in a row
        self._wake_at = math.inf

    async def start(self) -> None:
        self.nursery.start_soon(self._slots.run)
        self.nursery.start_soon(self._listen)
        if self._driver.metering is not Metering.NOTHING:
            self.nursery.start_soon(self._sweep)

    def deadline(self) -> float:
        return self._wake_at

    async def on_deadline(self) -> None:
        self._fill_slots()

    async def handle(self, message: _Heard | TurnEnded) -> None:
        if isinstance(message, _Heard):
            self._hear(message.news)
        elif self._running.pop(message.task, None) is not None:  # not a predecessor's slot
            if message.how is None:
                self._waiting.pop(message.task, None)
                self.nursery.start_soon(self._fail, message.task)
            self._note_rest(message)
            self._report(message)
        self._fill_slots()

    def _note_rest(self, ended: TurnEnded) -> None:
        """A run moves its own subtasks on. Any other task waits here for the rest to end."""
        _, streak = self._rests.pop(ended.task, (0, 0))
        if ended.rests_until:
            self._rests[ended.task], self._waiting[ended.task] = (
                (ended.rests_until, streak + 1),
                None,
            )

    def _hear(self, news: WorkNews) -> None:
        if ready := self._ready:
            self._ready = None
            self._report(ready)
        turns = dict.fromkeys(self._running if news["whole"] else (), False)
        turns |= {turn["task"]: turn["active"] for turn in news["turns"]}
        for task, is_active in turns.items():
            if is_active:  # if it is running, this is its next turn, or a slot will find it idle
                self._waiting[task] = None
            else:
                self._waiting.pop(task, None)
                self._rests.pop(task, None)
                if task in self._running:
                    self._running[task].nudge(CallOff())

    def _fill_slots(self) -> None:
        now = time.time()
        resting = {task: until - now for task, (until, _) in self._rests.items() if until > now}
        self._wake_at = (
            trio.current_time() + min(_CLOCK_CHECK, *resting.values()) if resting else math.inf
        )
        startable = (t for t in self._waiting if t not in self._running and t not in resting)
        for task in list(islice(startable, self._settings.slots - len(self._running))):
            del self._waiting[task]
            mailbox = self._running[task] = Mailbox(f"{Slot.name} {task}")
            client = self._client.another()
            _, streak = self._rests.get(task, (0, 0))
            make = partial(
                Slot, task, client, self._driver, self._settings, self.mailbox.nudge, streak
            )
            self._slots.add(Child.of(make, mailbox, Restart.TEMPORARY))

    async def _listen(self) -> None:
        try:
            await self._follow()
        except (Refusal, Interrupted) as error:
            self._ended.give(error)
        else:
            self._ended.give(None)
        finally:
            for slot in self._running.values():  # or they would be stopped one after another
                slot.nudge(CallOff())

    async def _follow(self) -> None:
        driver, settings = self._driver, self._settings
        serve = ServeWork(
            slots=settings.slots,
            harness=driver.harness,
            model=driver.model,
            temporary=settings.temporary,
            metering=driver.metering.given(settings.price).value,
        )
        while True:  # again after each restart of the supervisor
            with suppress(Lost), self._client.another() as client:
                await client.call(_allow(driver, settings))
                items = await client.open(serve)
                while news := await items.next():
                    await self.mailbox.tell(_Heard(news))
                return

    async def _sweep(self) -> None:
        while True:
            await trio.to_thread.run_sync(
                records.sweep, Path(self._client.home), abandon_on_cancel=True
            )
            await trio.sleep(_SWEEP_INTERVAL)

    async def _fail(self, task: str) -> None:
        reason = Content(text="the worker met an internal error; see its output")
        with suppress(Refusal, Interrupted), self._client.another() as client:
            await move(client, task, "fail", reason)


def _allow(driver: Driver, settings: WorkerSettings) -> AllowPeers:
    label = driver.harness + ", unconfined" * settings.is_unconfined
    write = settings.write or settings.is_unconfined
    return AllowPeers(peers=settings.allow, label=label, write=write)

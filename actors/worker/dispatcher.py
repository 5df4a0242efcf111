"""The dispatcher actor: hears of a member's tasks, and starts a slot for each turn."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from attrs import evolve, frozen

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import Interrupted
from gossip.actors.client.liveness import until_frozen
from gossip.actors.runtime.actor import Actor
from gossip.actors.runtime.mailbox import Mailbox, Reply
from gossip.actors.runtime.supervisor import Child, Restart, Supervisor
from gossip.actors.worker import records
from gossip.actors.worker.daily_cap import DailyCap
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


@frozen
class Trouble:
    """Something hinders the worker, which goes on."""

    text: str


type Report = Callable[[Ready | Trouble | TurnEnded], None]


@frozen(eq=False)
class _Heard:
    news: WorkNews


@frozen
class _Running:
    peer: str
    slot: Mailbox[CallOff]


async def work(
    client: AsyncClient, driver: Driver, settings: WorkerSettings, report: Report
) -> None:
    """Until it is cancelled, or its member has left. Its tasks stay open for a successor."""
    with client.another() as first:  # names are pinned to keys now, and not at each restart
        enlisted = await first.call(_allow(driver, settings))
        settings = configured(settings, driver, await first.call(ReadWorkConfig()))
    allowed, live = enlisted["peers"], driver.live_metering.given(settings.price)
    settings = evolve(settings, allow=tuple(peer["fingerprint"] for peer in allowed))
    cap = partial(DailyCap, Path(client.home), enlisted["worker"], settings.daily_cap, live)
    ended = Reply[Exception | None]()
    make = partial(Dispatcher, client, driver, settings, cap, Ready(allowed), report, ended)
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
        new_cap: Callable[[], DailyCap],
        ready: Ready,
        report: Report,
        ended: Reply[Exception | None],
    ) -> None:
        self._client, self._driver, self._settings = client, driver, settings
        self._ready: Ready | None = ready  # until it has been reported
        self._report, self._ended = report, ended
        self._slots = Supervisor("slots")
        self._cap = new_cap()
        self._waiting: dict[str, str] = {}  # peers by task, in order; no more than its open tasks
        self._running: dict[str, _Running] = {}
        self._rests: dict[str, tuple[float, int]] = {}  # by task: until when, and how many in a row
        self._wake_at = math.inf
        self._troubles: set[str] = set()  # those that have been reported

    async def start(self) -> None:
        self.nursery.start_soon(self._slots.run)
        self.nursery.start_soon(self._listen)
        if not self._settings.temporary:  # its run needs it again after a freeze
            self.nursery.start_soon(self._watch_supervisor)
        if self._driver.metering is not Metering.NOTHING:
            self.nursery.start_soon(self._sweep)

    def deadline(self) -> float:
        return self._wake_at

    async def on_deadline(self) -> None:
        self._fill_slots()

    async def handle(self, message: _Heard | TurnEnded) -> None:
        if isinstance(message, _Heard):
            self._hear(message.news)
        elif running := self._running.pop(message.task, None):  # not a predecessor's slot
            self._cap.end(running.peer)
            if message.how is None:
                self._waiting.pop(message.task, None)
                self.nursery.start_soon(self._fail, message.task)
            self._note_rest(message, running.peer)
            self._report(message)
        self._fill_slots()

    def _note_rest(self, ended: TurnEnded, peer: str) -> None:
        """A run moves its own subtasks on. Any other task waits here for the rest to end."""
        _, streak = self._rests.pop(ended.task, (0, 0))
        if ended.rests_until:
            self._rests[ended.task] = ended.rests_until, streak + 1
            self._waiting[ended.task] = peer

    def _hear(self, news: WorkNews) -> None:
        if ready := self._ready:
            self._ready = None
            self._report(ready)
        for why in news["shut_out"]:
            self._warn(why)
        turns = dict.fromkeys(self._running if news["whole"] else (), "")
        turns |= {turn["task"]: turn["peer"] * turn["active"] for turn in news["turns"]}
        for task, peer in turns.items():
            if peer:  # if it is running, this is its next turn, or a slot will find it idle
                self._waiting[task] = peer
            else:
                self._waiting.pop(task, None)
                self._rests.pop(task, None)
                if task in self._running:
                    self._running[task].slot.nudge(CallOff())

    def _fill_slots(self) -> None:
        now = time.time()
        resting = {task: until - now for task, (until, _) in self._rests.items() if until > now}
        self._wake_at = (
            trio.current_time() + min(_CLOCK_CHECK, *resting.values()) if resting else math.inf
        )
        started, held = [], set[str]()  # tasks, and the peers that the cap holds back
        for task, peer in self._waiting.items():
            if len(self._running) == self._settings.slots:
                break
            if task in self._running or task in resting or peer in held:
                continue
            if self._cap.begin(peer):
                self._start_slot(task, peer)
                started.append(task)
            else:
                held.add(peer)
        for task in started:
            del self._waiting[task]

    def _start_slot(self, task: str, peer: str) -> None:
        mailbox = Mailbox[CallOff](f"{Slot.name} {task}")
        self._running[task] = _Running(peer, mailbox)
        _, streak = self._rests.get(task, (0, 0))
        given = self._client.another(), self._driver, self._settings, self._cap
        make = partial(Slot, task, *given, self.mailbox.nudge, streak)
        self._slots.add(Child.of(make, mailbox, Restart.TEMPORARY))

    async def _listen(self) -> None:
        try:
            await self._follow()
        except (Refusal, Interrupted) as error:
            self._ended.give(error)
        else:
            self._ended.give(None)
        finally:
            for running in self._running.values():  # or they would be stopped one after another
                running.slot.nudge(CallOff())

    async def _follow(self) -> None:
        driver, settings = self._driver, self._settings
        serve = ServeWork(
            slots=self._cap.width(settings.slots),  # a run is one peer's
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

    async def _watch_supervisor(self) -> None:
        """Give up on one that has frozen, unless that would lose a turn's work."""
        with suppress(Refusal, Interrupted):
            while error := await until_frozen(self._client):
                if not self._running:
                    self._ended.give(error)
                    return
                self._warn(f"{error}. This worker waits for it, so as to keep its work")

    def _warn(self, text: str) -> None:
        if text not in self._troubles:
            self._troubles.add(text)
            self._report(Trouble(text))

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

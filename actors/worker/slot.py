"""The actor that does one turn of one task, and then ends."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from attrs import evolve, frozen

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import Interrupted
from gossip.actors.confinement.sandbox import NoSandbox, Sandbox
from gossip.actors.runtime.actor import Actor
from gossip.actors.worker.daily_cap import DailyCap
from gossip.actors.worker.driver import CannotWork, Driver, Job, Spent, Unfit
from gossip.actors.worker.settings import WorkerSettings
from gossip.actors.worker.tracker import Ending, Tracker
from gossip.actors.worker.turn import Turn
from gossip.protocol import text
from gossip.protocol.control.answers.work import TakenTurn
from gossip.protocol.control.operations.blobs import Content
from gossip.protocol.control.operations.tasks import ActOnTask, Move
from gossip.protocol.control.operations.work import TakeTurn
from gossip.protocol.errors import Absent, Refusal
from gossip.protocol.keys.trust import Capability
from gossip.protocol.work import turns
from gossip.protocol.work.rest import rest_until
from gossip.protocol.work.turns import TurnReport

_FIRST_NEWS = 0.25  # a task that is over sooner needs no word that it has begun
_NEWS_INTERVAL = 30.0
_RUN_NEWS_INTERVAL = 3.0  # a run shows them live, and they reach no inbox


@frozen
class CallOff:
    """The result is no longer wanted."""


@frozen(eq=False)
class TurnEnded:
    task: str
    how: str | None  # the last move, or empty if there was nothing to do, or None after a crash
    rests_until: float = 0  # on the wall clock, if the same turn is to be taken again then


class Slot(Actor[CallOff]):
    name = "slot"

    def __init__(
        self,
        task: str,
        client: AsyncClient,
        driver: Driver,
        settings: WorkerSettings,
        cap: DailyCap,
        on_end: Callable[[TurnEnded], None],
        rests: int = 0,
    ) -> None:
        """`rests` is how many this task has waited out in a row."""
        self._task, self._client, self._driver = task, client, driver
        self._settings, self._cap, self._on_end = settings, cap, on_end
        self._sandbox = settings.sandbox or Sandbox(gossip_home=client.home)
        self._work = trio.CancelScope()
        self._how: str | None = None
        self._tracker: Tracker | None = None
        self._rests, self._rests_until = rests, 0.0

    async def start(self) -> None:
        self.nursery.start_soon(self._run)

    def stop(self) -> None:
        self._client.close()
        self._on_end(TurnEnded(self._task, self._how, self._rests_until))

    async def handle(self, message: CallOff) -> None:
        self._work.cancel()

    async def _run(self) -> None:
        try:
            self._how = await self._take()
        except Absent, Interrupted:  # the worker is ending, and the task stays for a successor
            self._how = ""
        except (Refusal, OSError) as error:
            self._how = "fail"
            with suppress(Refusal, Interrupted):  # it may have ended some other way
                await self._say("fail", str(error))
        self.nursery.cancel_scope.cancel()

    async def _take(self) -> str:
        settings, client = self._settings, self._client
        taken = await client.call(
            TakeTurn(
                id=self._task,
                capability=settings.capability,
                allow=settings.allow,
                write=settings.write,
            )
        )
        if not taken:
            return ""
        home = Path(client.home)
        tracker = Tracker(self._task, taken, home, self._driver, settings, self._cap)
        self._tracker = tracker
        with Turn(self._task, taken, self._sandbox) as turn:
            try:
                if objection := self._objection(turn, taken):
                    raise Unfit(objection)
                tracker.admit()
                ending = await self._drive(await client.in_thread(turn.prepare), tracker)
            except (Unfit, NoSandbox) as unfit:
                return await self._say("reject", str(unfit))
            except CannotWork as stop:
                ending = stop
            if ending is None:
                return "cancel" if self._work.cancelled_caught else "turn"
            if isinstance(ending, CannotWork) and not tracker.terms.id:
                return await self._rest(ending)
            outcome, report = tracker.end(ending)
            content = await client.in_thread(partial(turn.content, outcome))
        await self._move(outcome.verb, content, report)
        return report.halt.value if report.halt else outcome.verb

    def _objection(self, turn: Turn, taken: TakenTurn) -> str:
        if taken["refusal"]:
            return f"not allowed by --allow: {taken['refusal']}"
        if turn.wants_change and self._settings.capability is Capability.ASK:
            return "this worker is read-only, and a git run needs one started with --write"
        return ""

    async def _drive(self, job: Job, tracker: Tracker) -> Ending | None:
        """However the turn ends, the initiator is sent its edits and told what it used."""
        over = trio.Event()
        ending: Ending | None = None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._tell_news, tracker, over)
            with trio.move_on_after(tracker.time_limit) as limit, self._work:
                try:
                    ending = await self._driver.run(tracker.begin(job))
                except Spent:
                    ending = tracker.out_of_allowance()
                except (Refusal, OSError) as error:  # or the nursery would wrap it in a group
                    ending = error
            over.set()
        tracker.settle()
        if limit.cancelled_caught:
            return Refusal(f"timed out: the worker's time limit is {tracker.time_limit:g} s")
        if isinstance(ending, Unfit | NoSandbox | Absent):
            raise ending
        return ending

    async def _rest(self, stop: CannotWork) -> str:
        """Outside a run there is nobody else to ask, so the task waits for this worker."""
        self._rests_until = rest_until(stop.halt, stop.until or 0, self._rests + 1, time.time())
        wait = text.age(self._rests_until - time.time())
        news = text.line(f"resting for {wait} ({stop.halt.value}): {stop}", 600)
        await self._say("progress", news)
        return stop.halt.value

    async def _tell_news(self, tracker: Tracker, over: trio.Event) -> None:
        """It ends only between two reports, so that none can follow the result."""
        pause = _FIRST_NEWS
        told = None if self._driver.announces_start else tracker.report()
        while True:
            with trio.move_on_after(pause):
                return await over.wait()
            is_followed, report = bool(tracker.terms.id), tracker.report()
            pause = _RUN_NEWS_INTERVAL if is_followed else _NEWS_INTERVAL
            if not told or report.action != told.action or (is_followed and report != told):
                told = report
                with suppress(Refusal, Interrupted):
                    await self._say("progress", report.action)

    async def _say(self, verb: Move, words: str) -> str:
        return await self._move(
            verb, Content(text=self._sandbox.secrets.redact(words) or "started")
        )

    async def _move(self, verb: Move, content: Content, report: TurnReport | None = None) -> str:
        report = report or (self._tracker.report() if self._tracker else None)
        redact = self._sandbox.secrets.redact
        if report:
            report = evolve(report, action=redact(report.action), stderr=redact(report.stderr))
        await move(self._client, self._task, verb, content, report)
        return verb


async def move(
    client: AsyncClient, task: str, verb: Move, content: Content, report: TurnReport | None = None
) -> None:
    once, metadata = os.urandom(8).hex(), turns.as_metadata(report) if report else None
    await client.call(
        ActOnTask(id=task, verb=verb, content=content, message_id=once, metadata=metadata)
    )

"""The actor that does one turn of one task, and then ends."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import trio
from attrs import evolve, frozen

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import Interrupted
from gossip.actors.runtime.actor import Actor
from gossip.actors.worker.driver import Driver, Job, Outcome
from gossip.actors.worker.settings import WorkerSettings
from gossip.actors.worker.turn import Turn
from gossip.protocol import text
from gossip.protocol.control.answers.work import TakenTurn
from gossip.protocol.control.operations.blobs import Content
from gossip.protocol.control.operations.tasks import ActOnTask, Move
from gossip.protocol.control.operations.work import TakeTurn
from gossip.protocol.errors import Absent, Refusal
from gossip.protocol.keys.trust import Capability

_FIRST_NEWS = 0.25  # a task that is over sooner needs no word that it has begun
_NEWS_INTERVAL = 30.0


@frozen
class CallOff:
    """The result is no longer wanted."""


@frozen(eq=False)
class TurnEnded:
    task: str
    how: str | None  # the last move, or empty if there was nothing to do, or None after a crash


class Slot(Actor[CallOff]):
    name = "slot"

    def __init__(
        self,
        task: str,
        client: AsyncClient,
        driver: Driver,
        settings: WorkerSettings,
        on_end: Callable[[TurnEnded], None],
    ) -> None:
        self._task, self._client, self._driver = task, client, driver
        self._settings, self._on_end = settings, on_end
        self._work = trio.CancelScope()
        self._how: str | None = None
        self._news = "started" if driver.announces_start else ""

    async def start(self) -> None:
        self.nursery.start_soon(self._run)

    def stop(self) -> None:
        self._client.close()
        self._on_end(TurnEnded(self._task, self._how))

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
                await move(self._client, self._task, "fail", Content(text=str(error)))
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
        with Turn(self._task, taken) as turn:
            if objection := self._objection(turn, taken):
                await move(client, self._task, "reject", Content(text=objection))
                return "reject"
            outcome = await self._drive(await client.in_thread(turn.prepare))
            if outcome is None:
                return "cancel" if self._work.cancelled_caught else "turn"
            content = await client.in_thread(partial(turn.content, outcome))
        await move(client, self._task, outcome.verb, content)
        return outcome.verb

    def _objection(self, turn: Turn, taken: TakenTurn) -> str:
        if taken["refusal"]:
            return f"not allowed by --allow: {taken['refusal']}"
        if turn.wants_change and self._settings.capability is Capability.ASK:
            return "this worker is read-only, and a git run needs one started with --write"
        return ""

    async def _drive(self, job: Job) -> Outcome | None:
        time_limit, over = self._settings.time_limit, trio.Event()
        outcome: Outcome | Refusal | OSError | None = None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._tell_news, over)
            with trio.move_on_after(time_limit) as limit, self._work:
                try:
                    outcome = await self._driver.run(evolve(job, progress=self._note))
                except (Refusal, OSError) as error:  # or the nursery would wrap it in a group
                    outcome = error
            over.set()
        if limit.cancelled_caught:
            raise Refusal(f"timed out: the worker's time limit is {time_limit:g} s")
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _note(self, line: str) -> None:
        self._news = text.line(line, 200) or self._news

    async def _tell_news(self, over: trio.Event) -> None:
        """It ends only between two reports, so that none can follow the result."""
        pause = _FIRST_NEWS
        while True:
            with trio.move_on_after(pause):
                return await over.wait()
            pause, news, self._news = _NEWS_INTERVAL, self._news, ""
            with suppress(Refusal, Interrupted):
                if news:
                    await move(self._client, self._task, "progress", Content(text=news))


async def move(client: AsyncClient, task: str, verb: Move, content: Content) -> None:
    once = os.urandom(8).hex()
    await client.call(ActOnTask(id=task, verb=verb, content=content, message_id=once))

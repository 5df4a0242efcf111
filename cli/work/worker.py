"""A headless worker: a supervised actor for each slot, and a queue of the tasks that await one."""

import json
import math
import signal
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import trio
from attrs import evolve, frozen

from gossip.actors.runtime.actor import Actor
from gossip.actors.runtime.mailbox import Mailbox, Request, Unavailable
from gossip.actors.runtime.supervisor import Child, Supervisor
from gossip.cli import text
from gossip.cli.client import Absent
from gossip.cli.context import Context
from gossip.cli.work.line import Line
from gossip.cli.work.runner import Job, Outcome, Runner
from gossip.cli.work.turn import Turn
from gossip.protocol.errors import Refusal

type Json = dict[str, Any]

_FIRST_NEWS = 0.25  # a task that is over sooner needs no word that it has begun
_NEWS_INTERVAL = 30.0


@frozen
class Terms:
    allow: tuple[str, ...]
    capability: str  # what a peer needs a grant of, unless it is allowed or trusted
    slots: int
    write: bool
    time_limit: float
    temporary: bool


@frozen(eq=False)
class Work(Request[str]):
    """Answered with how the turn ended, or nothing if there was none to take."""

    task: str
    called_off: trio.CancelScope
    terms: Terms


class Slot(Actor[Work]):
    name = "slot"

    def __init__(self, line: Line, runner: Runner) -> None:
        self._line, self._runner = line, runner

    async def handle(self, work: Work) -> None:
        terms = work.terms
        taken = await self._line.call(
            "work.take",
            id=work.task,
            capability=terms.capability,
            allow=terms.allow,
            write=terms.write,
        )
        if not taken:
            work.reply.give("")
            return
        with tempfile.TemporaryDirectory(prefix="gossip-task-", ignore_cleanup_errors=True) as at:
            turn = Turn(work.task, taken, Path(at))
            try:
                verb = await self._take_turn(work, turn, taken)
            except Absent:
                raise
            except (Refusal, OSError) as error:
                verb, reason = "fail", Outcome(str(error))
                with suppress(Refusal):  # it may have ended some other way
                    await self._line.do(lambda context: turn.report(context, "fail", reason))
        work.reply.give("cancel" if work.called_off.cancelled_caught else verb)

    async def _take_turn(self, work: Work, turn: Turn, taken: Json) -> str:
        terms, line = work.terms, self._line
        objection = taken["refusal"] and f"not allowed by --allow: {taken['refusal']}"
        if not objection and turn.wants_change and terms.capability == "ask":
            objection = "this worker is read-only, and a git run needs one started with --write"
        if objection:
            await line.do(lambda context: turn.report(context, "reject", Outcome(objection)))
            return "reject"
        outcome = await self._run(work, await line.do(turn.prepare))
        if outcome is None:
            return "turn"
        await line.do(lambda context: turn.report(context, outcome.verb, turn.finish(outcome)))
        return outcome.verb

    async def _run(self, work: Work, job: Job) -> Outcome | None:
        news = [] if self._runner.harness == "a2a" else ["started"]  # an agent has its own states
        over = trio.Event()

        def note(line: str) -> None:
            news[:] = [text.line(line, 200)] if line.strip() else news

        outcome: Outcome | Refusal | None = None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._tell_news, work.task, news, over)
            with trio.move_on_after(work.terms.time_limit) as limit, work.called_off:
                try:
                    outcome = await self._runner.run(evolve(job, progress=note))
                except Refusal as refusal:
                    outcome = refusal
            over.set()
        if limit.cancelled_caught:
            raise Refusal(f"timed out: the worker's time limit is {work.terms.time_limit:g} s")
        if isinstance(outcome, Refusal):
            raise outcome
        return outcome

    async def _tell_news(self, task: str, news: list[str], over: trio.Event) -> None:
        pause = _FIRST_NEWS
        while True:
            with trio.move_on_after(pause):
                return await over.wait()
            pause = _NEWS_INTERVAL
            with suppress(Refusal):
                if news:
                    content = {"text": news.pop()}
                    await self._line.call("task.act", id=task, verb="progress", content=content)


class Worker:
    def __init__(self, context: Context, runner: Runner, terms: Terms) -> None:
        self._context, self._runner, self._terms = context, runner, terms
        self._add, self._queue = trio.open_memory_channel[str](math.inf)  # as many as are open
        self._queued: set[str] = set()
        self._running: dict[str, Work] = {}
        self._again: set[str] = set()  # a new turn came before the last had been put away
        self._has_begun = False

    async def run(self) -> None:
        """Until it is told to end, or its member has left. Its tasks stay open for a successor."""
        async with trio.open_nursery() as nursery:
            for _ in range(self._terms.slots):
                nursery.start_soon(self._keep_slot)
            nursery.start_soon(_await_signal, nursery.cancel_scope)
            with self._new_line() as line:
                await line.do(self._serve)
            nursery.cancel_scope.cancel()

    def _new_line(self) -> Line:
        return Line(self._context, patient=not self._terms.temporary)

    def _serve(self, context: Context) -> None:
        """Runs in a thread, and again after each restart of the supervisor."""
        runner, terms, client = self._runner, self._terms, context.client
        allowed = client.call(
            "trust.allow", peers=terms.allow, label=runner.harness, write=terms.write
        )["peers"]
        self._terms = evolve(terms, allow=tuple(peer["fingerprint"] for peer in allowed))
        about = {"harness": runner.harness, "model": runner.model, "slots": terms.slots}
        for chunk in client.download("work.serve", temporary=terms.temporary, **about):
            if not self._has_begun:
                self._has_begun = True
                self._context.emit({"event": "ready", "allow": allowed, **about})
            trio.from_thread.run_sync(self._hear, json.loads(chunk))

    def _hear(self, news: Json) -> None:
        turns = dict.fromkeys(self._running if news["whole"] else (), False)
        turns |= {turn["task"]: turn["active"] for turn in news["turns"]}
        for task, is_active in turns.items():
            if is_active:
                self._enqueue(task)
            elif task in self._running:
                self._running[task].called_off.cancel()

    def _enqueue(self, task: str) -> None:
        if task in self._running:
            self._again.add(task)
        elif task not in self._queued:
            self._queued.add(task)
            self._add.send_nowait(task)

    async def _keep_slot(self) -> None:
        slot = Mailbox[Work](Slot.name, capacity=1)
        with self._new_line() as line:
            child = Child.of(partial(Slot, line, self._runner), slot)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(Supervisor("worker", child).run)
                async for task in self._queue:
                    self._queued.remove(task)
                    self._running[task] = Work(task, trio.CancelScope(), self._terms)
                    ended = await _ask(slot, self._running[task], line)
                    del self._running[task]
                    if task in self._again:
                        self._again.remove(task)
                        self._enqueue(task)
                    if ended and not self._terms.temporary:  # whose output nobody reads
                        self._context.emit({"event": ended, "task": task})


async def _ask(slot: Mailbox[Work], work: Work, line: Line) -> str:
    with suppress(Refusal):
        try:
            return await slot.ask(work)
        except Unavailable:
            content = {"text": "the worker met an internal error; see its output"}
            await line.call("task.act", id=work.task, verb="fail", content=content)
    return "fail"


async def _await_signal(life: trio.CancelScope) -> None:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        await anext(signals)
        life.cancel()

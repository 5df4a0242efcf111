"""Following one process of a harness, until its turn ends or it must be stopped."""

import json
import logging
import math
from collections.abc import Iterable

import trio
from attrs import frozen

from gossip.actors.programs.process import Pipe
from gossip.actors.worker.driver import Job
from gossip.actors.worker.harnesses import events
from gossip.actors.worker.harnesses.adapter import Adapter
from gossip.actors.worker.harnesses.events import Event, Limited, OverBudget
from gossip.actors.worker.harnesses.stalls import Children
from gossip.actors.worker.records import Transcript
from gossip.protocol.work.rest import Halt

logger = logging.getLogger(__name__)

_RETRY_PATIENCE = 6.0  # a harness may retry for this long, before another worker is worth trying
_LAST_WORDS = 4.0  # for one that has been asked to stop, to say what it used
_EXIT = 2.0  # for one that has finished, to save its session


@frozen
class Stalled:
    seconds: float


@frozen
class Unpriced:
    """Its turn has a limit in dollars, and its tokens have no price."""


type Ending = events.Ending | Stalled | Unpriced


class Conversation:
    def __init__(self, adapter: Adapter, job: Job, transcript: Transcript, start: float) -> None:
        """`start` is how long the harness may take to begin its session."""
        self._adapter, self._job, self._transcript = adapter, job, transcript
        self.session = self.said = self.stderr = ""
        self.has_replied = False  # whether the model has
        self.ending: Ending | None = None
        self._start = start
        self._outbox: list[events.Send] = [*adapter.opening()]
        self._tools: set[str] = set()  # those that are running
        self._has_exited = False
        self._goes_on = False  # the model's last reply called a tool
        self._retrying_since = math.inf
        self._heard_at = self._look_at = trio.current_time()
        self._leave_at = math.inf  # once set, the ending is decided
        self._waiting = trio.CancelScope()
        self._children: Children | None = None

    async def talk(self, pipe: Pipe) -> None:
        self._children = Children(pipe.pid)
        self._heard_at = trio.current_time()
        self._look_at = self._heard_at + self._start
        try:
            await self._follow(pipe, self._children)
        finally:
            if not self._has_exited:  # a time limit or a cancel: what it has used still counts
                self._stop(events.Failed("it was stopped"))
                with trio.CancelScope(shield=True):
                    await self._follow(pipe, self._children)

    async def _follow(self, pipe: Pipe, children: Children) -> None:
        async with trio.open_nursery() as nursery:  # it may not read until we have
            outbox, queue = trio.open_memory_channel[events.Send](math.inf)
            nursery.start_soon(_deliver, queue, pipe)
            while trio.current_time() < self._leave_at:
                while self._outbox:
                    outbox.send_nowait(self._outbox.pop(0))
                deadline = self._look_at if self._leave_at == math.inf else self._leave_at
                with trio.CancelScope(deadline=deadline) as self._waiting:
                    if not (line := await pipe.read_line()):
                        self._handle(self._adapter.handle_exit(await pipe.wait()))
                        self._has_exited = True
                        break
                    self._read(line)
                if trio.current_time() >= self._look_at:
                    self._check_silence(children)
            nursery.cancel_scope.cancel()

    def hear_stderr(self, line: str) -> None:
        self._transcript.add_text("stderr", line)
        if found := [*self._adapter.handle_stderr(line)]:
            self._handle(found)
            self._note_heard()
        if self._leave_at < math.inf:
            self._waiting.cancel()

    def _read(self, line: bytes) -> None:
        try:
            event = json.loads(line)
        except ValueError, RecursionError:
            event = None
        if not isinstance(event, dict):
            self._transcript.add_text("stdout", line.decode(errors="replace").rstrip())
            return
        if not self._adapter.is_fragment(event):
            self._transcript.add(line)
        try:
            self._handle(self._adapter.handle_event(event))
        except TypeError, AttributeError, KeyError:
            logger.debug("an event of an unknown shape was skipped", exc_info=True)
        self._note_heard()

    def _note_heard(self) -> None:
        if self.session:
            self._heard_at = trio.current_time()
            self._look_at = self._heard_at + self._job.stall_seconds

    def _handle(self, found: Iterable[Event]) -> None:
        for event in found:
            match event:
                case events.Started(session) if self._children and not self.session:
                    self.session = session
                    self._children.mark_started()
                case events.ToolStarted(id, action, delegates):
                    self._note_reply(goes_on=True)
                    self._tools |= set() if delegates else {id}
                    self._job.progress(action)
                    self._check_allowance()
                case events.ToolEnded(id):
                    self._tools.discard(id)
                case events.Said(text):
                    self._note_reply(goes_on=False)
                    self.said = text
                case events.Used(total):
                    self._job.meter.read(total)
                    self._check_allowance()
                case Limited(retry_in=float() | int() as delay):
                    self._bear(event, delay)
                case events.Succeeded() | events.Failed() | Limited() | OverBudget():
                    self.ending = event if self._leave_at == math.inf else self.ending
                case events.Send():
                    self._outbox.append(event)
                case events.Finished():
                    self._outbox.append(events.Send(None))
                    self._leave_at = min(self._leave_at, trio.current_time() + _EXIT)

    def _note_reply(self, goes_on: bool) -> None:
        self.has_replied, self._goes_on, self._retrying_since = True, goes_on, math.inf

    def _check_allowance(self) -> None:
        """A last reply is let stand, whatever it cost."""
        meter = self._job.meter
        if not self._goes_on:
            return
        if (left := meter.left).is_spent:
            self._stop(OverBudget())
        elif left.cost and meter.usage.unpriced and not self._adapter.keeps_to_cost:
            self._stop(Unpriced())

    def _bear(self, limit: Limited, delay: float) -> None:
        """Let the harness try again, unless that is hopeless or slow."""
        now = trio.current_time()
        self._retrying_since = min(self._retrying_since, now)
        self._job.progress(f"retrying: {limit.words}")
        is_hopeless = limit.halt is Halt.USAGE_LIMIT and limit.until is not None
        if is_hopeless or now + delay - self._retrying_since > _RETRY_PATIENCE:
            self._stop(limit)

    def _check_silence(self, children: Children) -> None:
        silence = trio.current_time() - self._heard_at
        if self.session and (self._tools or children.are_at_work(silence)):
            self._look_at = trio.current_time() + self._job.stall_seconds / 5
        else:
            self._stop(Stalled(silence))

    def _stop(self, why: Ending) -> None:
        if self._leave_at == math.inf:
            requests = [*self._adapter.interrupt()]
            self.ending = why
            self._outbox += requests
            self._leave_at = trio.current_time() + (_LAST_WORDS if requests else 0)


async def _deliver(queue: trio.MemoryReceiveChannel[events.Send], pipe: Pipe) -> None:
    async for item in queue:
        if item.message is None:
            await pipe.close_input()
        else:
            await pipe.send(json.dumps(item.message).encode() + b"\n")

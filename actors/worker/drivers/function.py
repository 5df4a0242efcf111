"""`Agent.serve`: a Python function does each turn, in a thread."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import trio
from attrs import frozen

from gossip.actors.worker.driver import Job, Outcome
from gossip.protocol.errors import Refusal
from gossip.protocol.work.budget import Metering


@frozen
class Assignment:
    """One turn of a task, as a serving function gets it."""

    task: str  # its id
    sender: str
    brief: str  # with any later answers and change requests after it
    turn: int  # from 1
    folder: Path  # where to work; in a git run, a checkout whose change is collected
    files: tuple[Path, ...]  # what the sender attached
    progress: Callable[[str], None]  # tells the sender how it is going
    canceled: threading.Event  # set once the result is no longer wanted


@frozen
class Result:
    """A result with files."""

    text: str
    attach: Sequence[str | os.PathLike[str]] = ()


@frozen
class Question:
    """Return this to ask the sender. The answer starts another turn."""

    text: str


type Returned = str | Result | Question


class FunctionDriver:
    harness, model, announces_start = "python", "", True
    metering = live_metering = Metering.NOTHING

    def __init__(self, function: Callable[[Assignment], Returned]) -> None:
        self._function = function

    async def run(self, job: Job) -> Outcome:
        token, canceled = trio.lowlevel.current_trio_token(), threading.Event()

        def progress(news: str) -> None:
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(job.progress, str(news))

        given = Assignment(
            job.task, job.initiator, job.prompt, job.turn, job.folder, job.files, progress, canceled
        )
        try:
            alone = trio.CapacityLimiter(1)  # the worker's slots are the limit
            return await trio.to_thread.run_sync(
                self._call, given, abandon_on_cancel=True, limiter=alone
            )
        except trio.Cancelled:
            canceled.set()
            raise

    def _call(self, assignment: Assignment) -> Outcome:
        try:
            returned = self._function(assignment)
        except Exception as error:
            raise Refusal(f"{type(error).__name__}: {error}") from None
        match returned:
            case str():
                return Outcome(returned)
            case Question(text):
                return Outcome(text, "ask")
            case Result(text, attach):
                paths = map(Path, [attach] if isinstance(attach, str | os.PathLike) else attach)
                return Outcome(text, files=tuple((path.name, path.read_bytes()) for path in paths))
        raise Refusal(f"the function returned {type(returned).__name__}, and not text")

"""What a worker needs of whatever does its tasks: a command, a harness or an A2A agent."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, Protocol

from attrs import field, frozen

from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.worker.meter import Meter
from gossip.actors.workspaces.workspace import Workspace
from gossip.protocol.errors import Refusal
from gossip.protocol.work.budget import Metering
from gossip.protocol.work.rest import Halt


@frozen
class Job:
    """One turn of a task. A change request or an answer starts another."""

    task: str
    initiator: str
    prompt: str  # all that a driver with no memory needs: the brief, and what followed it
    said: str  # the initiator's latest words alone
    turn: int  # from 1
    folder: Path  # where to work
    files: tuple[Path, ...] = ()  # what the initiator attached
    progress: Callable[[str], None] = lambda news: None  # may be called at any rate
    worker: str = ""  # the member's own name
    is_rerun: bool = False  # a worker stopped in the middle of this turn
    meter: Meter = field(factory=Meter)
    kept: Path | None = None  # a folder that every turn of this task or subtask gets
    stall_seconds: float = 300.0
    workspace: Workspace | None = None  # in a git run
    sandbox: Sandbox = field(factory=Sandbox)

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """In a git run, whatever names the user's checkout is made to name the workspace."""
        return self.workspace.environment(given) if self.workspace else dict(given)


@frozen
class Outcome:
    text: str
    verb: Literal["result", "ask", "fail"] = "result"
    files: tuple[tuple[str, bytes], ...] = ()  # names and contents
    stderr: str = ""  # the end of it, to explain a blank result


class CannotWork(Refusal):
    """Not now, and through no fault of the work's. The turn is taken again after a rest."""

    def __init__(self, halt: Halt, words: str, until: float | None = None) -> None:
        super().__init__(words)
        self.halt, self.until = halt, until


class Spent(Refusal):
    """The turn has used all that its meter allows."""


class Unfit(Refusal):
    """This worker cannot keep to the task's terms, and so rejects it."""


class Driver(Protocol):
    harness: str  # for `gossip peers`
    model: str
    announces_start: bool  # False if it reports its own states

    @property
    def metering(self) -> Metering: ...

    @property
    def live_metering(self) -> Metering:
        """What it tells with each reply, and not only at the end of a turn."""

    async def run(self, job: Job) -> Outcome | None:
        """None says that the driver has reported for itself.

        A `Refusal` fails the task with that reason. A cancel or a time limit cancels the call.
        """

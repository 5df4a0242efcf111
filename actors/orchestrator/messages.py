"""What the orchestrator can be asked. Each is answered once its change is journalled.

A `watcher` stands for the connection of a command that attends to a run.
"""

from collections.abc import Collection, Sequence

from attrs import frozen

from gossip.actors.runtime.mailbox import Request
from gossip.protocol.control.answers.runs import DueView, OpenedRun, RunState, WholeRun
from gossip.protocol.control.operations.runs import Staff
from gossip.protocol.work.plan import Subtask
from gossip.protocol.work.record import RunRecord


@frozen(eq=False)
class Open(Request[None]):
    """A review or a question has no subtasks yet, and gets one for each of its workers."""

    record: RunRecord
    subtasks: Sequence[Subtask]
    staff: Staff
    watcher: object


@frozen(eq=False)
class Resume(Request[None]):
    run: str
    subtasks: Sequence[Subtask]
    staff: Staff


@frozen(eq=False)
class Attend(Request[RunState]):
    run: str
    watcher: object
    skip: Collection[str] = ()  # tokens of what is already being dealt with


@frozen(eq=False)
class Peek(Request[tuple[RunState, bool]]):
    """What is due, and whether a command attends to it. This changes nothing."""

    run: str


@frozen(eq=False)
class TakeCharge(Request[OpenedRun]):
    """As `Attend`, with the workers whose processes the watcher must start."""

    run: str
    watcher: object
    by_tool: bool


@frozen(eq=False)
class Report(Request[WholeRun]):
    """The watcher stops attending, and its owner has seen all that is due."""

    run: str
    watcher: object


@frozen(eq=False)
class ShowResult(Request[DueView]):
    run: str
    subtask: str


@frozen(eq=False)
class Judge(Request[bool]):
    """Answered with whether the verdict still applied."""

    run: str
    subtask: str
    token: str
    approved: bool
    text: str
    commits: Sequence[str]


@frozen(eq=False)
class Answer(Request[None]):
    run: str
    subtask: str
    text: str


@frozen(eq=False)
class Cancel(Request[None]):
    run: str


@frozen(eq=False)
class Bundled(Request[None]):
    run: str
    commit: str
    bundles: Sequence[str]


@frozen
class Unwatch:
    watcher: object


type RunRequest = (
    Resume | Attend | Peek | TakeCharge | Report | ShowResult | Judge | Answer | Cancel | Bundled
)

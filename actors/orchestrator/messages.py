"""What the orchestrator can be asked. Each is answered once its change is journalled.

A `watcher` stands for the connection of a command that attends to a run.
"""

from collections.abc import Collection, Sequence

from attrs import frozen

from gossip.actors.runtime.mailbox import Request
from gossip.protocol.control.answers.runs import (
    DueView,
    FinalChecks,
    Judged,
    OpenedRun,
    RunState,
    WholeRun,
)
from gossip.protocol.control.operations.runs import ResumeRun, Staff
from gossip.protocol.work.plan import Subtask
from gossip.protocol.work.proof import FinalFinding, Finding, Verdict
from gossip.protocol.work.record import Pause, RunRecord
from gossip.protocol.work.run import VerifierTerms
from gossip.protocol.work.usage import TokenUsage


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
    asked: ResumeRun


@frozen(eq=False)
class Attend(Request[RunState]):
    run: str
    watcher: object
    skip: Collection[str] = ()  # tokens of what is already being dealt with
    after: float | None = None  # it is told of events since this time


@frozen(eq=False)
class Verify(Request[RunState]):
    """As `Attend`, for a verifier, which is told only of what it can settle."""

    run: str
    watcher: object
    terms: VerifierTerms
    skip: Collection[str] = ()
    takes_over: bool = False


@frozen(eq=False)
class Peek(Request[OpenedRun]):
    """A run as it stands. This changes nothing."""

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
class Judge(Request[Judged]):
    run: str
    subtask: str
    token: str
    decision: Verdict | Finding


@frozen(eq=False)
class ShowFinalChecks(Request[FinalChecks]):
    run: str


@frozen(eq=False)
class JudgeTip(Request[None]):
    run: str
    finding: FinalFinding


@frozen(eq=False)
class MoveTip(Request[None]):
    run: str
    onto: str
    tip: str


@frozen(eq=False)
class Suspend(Request[None]):
    run: str
    pause: Pause


@frozen(eq=False)
class Charge(Request[None]):
    run: str
    usage: TokenUsage  # the planner's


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


type Question = Attend | Verify | Peek | TakeCharge | Report | ShowResult | ShowFinalChecks | Judge
type Order = Resume | Answer | Cancel | Bundled | JudgeTip | MoveTip | Suspend | Charge
type RunRequest = Question | Order

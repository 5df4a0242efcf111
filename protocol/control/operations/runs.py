"""Starting runs, attending to them, and listing them."""

from collections.abc import Sequence

from gossip.protocol.control.operation import Fields, Operation
from gossip.protocol.control.operations.blobs import Content
lazy from gossip.protocol.control.answers.runs import (
    DueView,
    FinalChecks,
    Judged,
    OpenedRun,
    RunList,
    RunState,
    Staffing,
    WholeRun,
)
lazy from gossip.protocol.work.budget import Budget
lazy from gossip.protocol.work.plan import Plan
lazy from gossip.protocol.work.proof import FinalFinding, Finding
lazy from gossip.protocol.work.record import Branch, Pause, Purpose
lazy from gossip.protocol.work.run import VerifierTerms
lazy from gossip.protocol.work.usage import TokenUsage


class Limits(Fields):
    """Those that are not given stay as they were."""

    budget: Budget
    timeout: float = 0  # for a turn
    planning: TokenUsage | None = None  # what the planner spent before there was a run


class Staff(Fields):
    """Whom a command names."""

    workers: Sequence[str] = ()
    spawn: Sequence[str] = ()
    write: bool = False
    by_tool: bool = False  # an MCP tool asks, and may spawn only what the user has listed
    limits: Limits | None = None


class CheckStaff(Operation["Staffing"], op="run.muster", repeatable=True):
    """Who would work. It refuses as `StartRun` would."""

    staff: Staff
    plan: Plan | None = None


class CheckMember(Operation[None], op="run.member", repeatable=True):
    """It refuses unless the caller has one gossip to run in."""


class StartRun(Operation["OpenedRun"], op="run.start"):
    """The run counts as attended for as long as this connection lasts."""

    plan: Plan
    staff: Staff
    source: str = ""  # the plan's file, to name in advice
    git: Branch | None = None
    flags: Sequence[str] = ()  # the command's options, likewise


class StartConsultation(Operation["OpenedRun"], op="run.consult"):
    """A review or a question: one subtask for each peer."""

    purpose: Purpose
    content: Content
    staff: Staff


class ResumeRun(Operation["OpenedRun"], op="run.resume"):
    """Attend to a run again, maybe with more workers or an edited plan."""

    run: str
    staff: Staff
    plan: Plan | None = None
    retry: Sequence[str] | None = None  # the failed subtasks to take up again; if empty, all
    source: str = ""
    flags: Sequence[str] = ()


class PeekRun(Operation["OpenedRun"], op="run.peek", repeatable=True):
    """A run as it stands. This changes nothing, and does not count as attending."""

    run: str


class AwaitDue(Operation["RunState"], op="run.due", repeatable=True):
    """Wait until the run has ended or needs its owner, or if asked it `stalls` or moves."""

    run: str
    wait: float = 0
    skip: Sequence[str] = ()  # tokens
    stalls: bool = False
    after: float | None = None  # the time of the last event that the caller has
    verifier: bool = False  # also return if the run has no verifier


class AppointVerifier(Operation["RunState"], op="run.appoint", repeatable=True):
    """From now on this verifier acts for the run, and any earlier one is to end."""

    run: str
    terms: VerifierTerms


class AwaitWork(Operation["RunState"], op="run.work", repeatable=True):
    """Wait until a verifier has something to do that is not in `skip`, or is to end."""

    run: str
    terms: VerifierTerms
    wait: float = 0
    skip: Sequence[str] = ()


class ReportRun(Operation["WholeRun"], op="run.report", repeatable=True):
    """The whole run. Its owner has now seen it, and is woken for what falls due from here on."""

    run: str


class GetResult(Operation["DueView"], op="run.result", repeatable=True):
    """The result that the owner's verdict on a subtask would be about."""

    run: str
    id: str


class JudgeResult(Operation["Judged"], op="run.judge", repeatable=True):
    """A verdict. In a git run, the verifier then lands what was approved."""

    run: str
    id: str
    token: str
    approved: bool
    text: str = ""
    judge: str = ""  # the planner, if it is not the owner's own
    tree: str = ""  # on which the owner ran any checks that were handed back


class RecordFinding(Operation["Judged"], op="run.found", repeatable=True):
    """What the verifier made of a result."""

    run: str
    id: str
    token: str
    finding: Finding


class GetFinalChecks(Operation["FinalChecks"], op="run.final", repeatable=True):
    """What must pass on a git run's last tip."""

    run: str


class RecordFinalFinding(Operation[None], op="run.proved", repeatable=True):
    """What the verifier made of the last tip."""

    run: str
    finding: FinalFinding


class RecordUserCommits(Operation[None], op="run.moved", repeatable=True):
    """The user has committed on the run's branch, which takes its tip from `onto` to `tip`."""

    run: str
    onto: str
    tip: str


class PauseRun(Operation[None], op="run.pause", repeatable=True):
    """Hand out no more work for now."""

    run: str
    pause: Pause


class ChargePlanner(Operation[None], op="run.charge"):
    """Add what the planner has used on a verdict or an answer."""

    run: str
    usage: TokenUsage


class AnswerWorker(Operation[None], op="run.answer"):
    """Answer the question that a subtask's worker has asked."""

    run: str
    id: str
    text: str


class CancelRun(Operation[None], op="run.cancel", repeatable=True):
    """Call off every subtask that has not ended."""

    run: str


class RecordBundles(Operation[None], op="run.bundled", repeatable=True):
    """These blobs bring a remote worker to this commit."""

    run: str
    commit: str
    bundles: Sequence[str]


class ListRuns(Operation["RunList"], op="run.list", repeatable=True):
    """Open runs first, then the latest."""

    limit: int = 20

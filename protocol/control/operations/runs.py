"""Starting runs, attending to them, and listing them."""

from collections.abc import Sequence

from gossip.protocol.control.operation import Fields, Operation
from gossip.protocol.control.operations.blobs import Content
lazy from gossip.protocol.control.answers.runs import (
    DueView,
    Judged,
    OpenedRun,
    RunList,
    RunState,
    WholeRun,
)
lazy from gossip.protocol.work.plan import Plan
lazy from gossip.protocol.work.record import Branch, Purpose


class Staff(Fields):
    """Whom a command names."""

    workers: Sequence[str] = ()
    spawn: Sequence[str] = ()
    write: bool = False
    by_tool: bool = False  # an MCP tool asks, and may spawn only what the user has listed


class CheckStaff(Operation[None], op="run.muster", repeatable=True):
    """Refuses, as `StartRun` would, if there is nobody to work."""

    staff: Staff


class StartRun(Operation["OpenedRun"], op="run.start"):
    """The run counts as attended for as long as this connection lasts."""

    plan: Plan
    staff: Staff
    source: str = ""  # the plan's file, to name in advice
    git: Branch | None = None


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


class AwaitDue(Operation["RunState"], op="run.due", repeatable=True):
    """Wait until the run has ended, something not in `skip` is due, or if asked it `stalls`."""

    run: str
    wait: float = 0
    skip: Sequence[str] = ()  # tokens
    stalls: bool = False


class ReportRun(Operation["WholeRun"], op="run.report", repeatable=True):
    """The whole run. Its owner has now seen it, and is woken for what falls due from here on."""

    run: str


class GetResult(Operation["DueView"], op="run.result", repeatable=True):
    """The result that the owner's verdict on a subtask would be about."""

    run: str
    id: str


class JudgeResult(Operation["Judged"], op="run.judge", repeatable=True):
    """Approval in a git run gives the tip that the change was put on, and the commit that made."""

    run: str
    id: str
    token: str
    approved: bool
    text: str = ""
    commits: Sequence[str] = ()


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

"""Runs and their subtasks."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict, final

from gossip.protocol.control.answers.parts import FileView, From, Named
from gossip.protocol.control.answers.usage import BudgetView, UsageView, WorkerUsage


class PauseView(TypedDict):
    cause: str  # rest, budget, fault or error
    reason: str
    until: float | None  # if there is none, it lasts until a resume


class RestView(TypedDict):
    worker: str
    reason: str
    until: float


class RunSummary(TypedDict):
    run: str
    state: str
    ended: bool  # it is done or has failed
    kind: str
    goal: str
    canceled: bool
    created: float
    counts: dict[str, int]  # of subtasks, by state
    plan: str | None
    flags: list[str]  # the options to give again on a resume
    branch: str | None
    start: str | None  # the commit that the branch began at
    commit: str | None
    tip: str | None  # the same commit
    pause: PauseView | None
    usage: UsageView
    budget: BudgetView
    left: BudgetView


class CheckView(TypedDict):
    command: str
    status: int
    seconds: float
    output: str
    tree: str | None
    without: list[str]  # protected paths that were put back for this run of it
    by_owner: bool
    read_result: bool


class AttemptView(TypedDict):
    worker: str
    outcome: str
    began: float
    seconds: float
    reason: str | None
    transcript: str | None
    judge: str | None  # who approved it
    checks: list[CheckView]
    usage: UsageView


class SubtaskView(TypedDict):
    id: str
    title: str
    state: str
    worker: str | None
    attempts: int
    result: str | None
    truncated: NotRequired[bool]
    body: NotRequired[str]  # the blob that has all of the result
    attachments: list[FileView]
    files: list[str]  # those that it changed, or outside a git run those that it attached
    commit: str | None
    evidence: str | None  # once done: checked, judged, checked and judged, or unchecked
    flaky: list[str]  # checks that failed and then passed on one tree
    notes: list[str]
    after: list[str]
    task: str | None
    awaiting: str | None
    reason: str | None
    history: list[AttemptView]  # oldest first
    usage: UsageView
    action: str | None  # its worker's latest, while it works
    acted: float | None  # when


class Due(SubtaskView):
    """A subtask whose result or question awaits the run's owner."""

    brief: str
    criteria: str
    check: str
    checks: list[str]  # that one, and the plan's
    question: str
    doubts: list[str]  # why it needs a verdict
    suspects: list[str]  # the paths that they are about
    yours: bool  # the owner must settle it, and not the verifier


class DueView(Due):
    token: str  # names that result, so that a verdict cannot land on a later one
    may_change: list[str]
    read_only: bool
    onto: str  # the commit on which it was examined
    has_landed: bool
    vouched: bool


class BranchView(TypedDict):
    repository: str
    start: str
    tip: str
    seen: str
    bundles: list[str]
    needs_bundle: bool
    has_remote_code: bool  # a worker of another home has been given a subtask
    bundled: str
    checkout: str
    folder: str
    setup: str
    copy: list[str]
    protect: list[str]
    accepted: str  # the commit whose tests count as the user's
    final: str | None  # a token, while the final checks are due


@final
class RunEvent(TypedDict):
    event: str  # the subtask's new state
    run: str
    time: float
    subtask: str
    worker: str | None
    outcome: str | None  # of the attempt that this ended
    reason: str | None


class Assignment(TypedDict):
    id: str
    worker: str
    seconds: float
    action: str | None  # its latest, in the worker's own words
    action_age: float | None  # in seconds


class WorkerView(TypedDict):
    name: str
    interactive: bool  # it is somebody's own session, which the work interrupts
    spec: str | None  # HARNESS[:MODEL], if it is spawned


class Staffing(TypedDict):
    workers: list[WorkerView]


class VerifierView(TypedDict):
    id: str
    commands: list[str]
    options: str


class RunState(RunSummary):
    due: list[DueView]
    working: list[Assignment]
    events: list[RunEvent]
    stalled: bool
    git: BranchView | None
    attended: bool  # by a command
    verifier: VerifierView | None  # the one that is attending


class FinalCheckView(TypedDict):
    command: str
    subtask: str
    result: str
    body: str | None
    commit: str  # the latest on which it passed
    passed: CheckView | None


class LandedView(TypedDict):
    subtask: str
    accepted: list[str]  # protected paths whose change in this commit the owner has accepted


class FinalChecks(TypedDict):
    checks: list[FinalCheckView]
    landed: dict[str, LandedView]  # by commit


class WorkerToSpawn(Named):
    spec: str  # HARNESS[:MODEL]


class OpenedRun(RunState):
    crew: list[WorkerToSpawn]  # those whose processes the command must start
    has_crew: bool
    write: bool
    owner: str
    workers: list[WorkerView]
    commands: list[str]  # its checks and its setup


class Evidence(TypedDict):
    subtasks: list[SubtaskView]
    workers: list[WorkerView]
    checks: list[CheckView]  # on the last tip
    flaky: list[str]
    reason: str | None  # why those failed, if no subtask was left to mend it
    usage_by_worker: list[WorkerUsage]
    resting: list[RestView]


class WholeRun(RunState, Evidence):
    pass


class LaidOut(TypedDict, total=False):
    """What the command has prepared for a verdict of the owner's."""

    checkout: str
    diff: str  # the list of files, and then as much as fits, with every cut marked
    diff_size: int
    command: str  # a check that the verifier was not allowed to run


class ReportedDue(Due, LaidOut):
    pass


@final
class RunReport(RunSummary, Evidence):
    """What `gossip orchestrate` ends with."""

    due: list[ReportedDue]
    working: list[Assignment]
    stalled: bool
    goes_on: bool  # it needs no command for now
    warning: str | None


class TriedCheck(TypedDict):
    command: str
    status: int
    seconds: float
    output: str
    obstacle: str | None  # why it cannot run at all


class PlannedSubtask(TypedDict):
    id: str
    title: str
    brief: str
    after: list[str]
    worker: str | None
    check: str
    criteria: str


@final
class DryRun(TypedDict):
    """What a run would be."""

    dry_run: bool
    goal: str
    plan: str | None
    start: str | None
    setup: str
    check: str
    subtasks: list[PlannedSubtask]
    workers: list[WorkerView]
    checks: list[TriedCheck]
    problems: list[str]  # each would stop the run
    warning: str | None


class ListedRun(RunSummary):
    owner: str
    gossip: str


@final
class RunList(TypedDict):
    runs: list[ListedRun]
    remaining: int


class Judged(TypedDict):
    applied: bool
    tip: str  # of a git run, after it


class FailedPeer(From):
    reason: str


class AskingPeer(From):
    text: str


class Panel(TypedDict):
    """What `gossip review` and `gossip ask` say of the peers that have not replied."""

    run: str
    state: str
    kind: str
    failed: list[FailedPeer]
    pending: list[str]
    questions: list[AskingPeer]
    usage: UsageView
    usage_by_worker: list[WorkerUsage]
    pause: PauseView | None


class PeerAnswer(From):
    text: str
    task: str | None


class Answers(Panel):
    answers: list[PeerAnswer]


class ReviewFinding(TypedDict):
    title: str
    severity: str
    confidence: float
    location: str
    scenario: str
    reviewers: Sequence[str]


class Review(Panel):
    findings: list[ReviewFinding]
    reviewers: list[str]

"""Runs and their subtasks."""

from collections.abc import Sequence
from typing import TypedDict, final

from gossip.protocol.control.answers.parts import BeyondText, From, Named


class PauseView(TypedDict):
    cause: str  # rest, budget, fault or error
    reason: str
    until: float | None  # if there is none, it lasts until a resume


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
    branch: str | None
    commit: str | None
    tip: str | None  # the same commit
    pause: PauseView | None


class CheckView(TypedDict):
    command: str
    status: int
    seconds: float
    output: str
    tree: str | None
    without: list[str]  # protected paths that were put back for this run of it
    by_owner: bool


class AttemptView(TypedDict):
    worker: str
    outcome: str
    began: float
    seconds: float
    reason: str | None
    transcript: str | None
    checks: list[CheckView]


class SubtaskView(BeyondText):
    id: str
    state: str
    worker: str | None
    attempts: int
    result: str | None
    after: list[str]
    task: str | None
    awaiting: str | None
    reason: str | None
    history: list[AttemptView]  # oldest first


class Due(SubtaskView):
    """A subtask whose result or question awaits the run's owner."""

    brief: str
    criteria: str
    check: str
    question: str


class DueView(Due):
    token: str  # names that result, so that a verdict cannot land on a later one


class BranchView(TypedDict):
    repository: str
    start: str
    tip: str
    seen: str
    bundles: list[str]
    needs_bundle: bool
    bundled: str
    checkout: str
    folder: str
    setup: str
    copy: list[str]


class RunState(RunSummary):
    due: list[DueView]
    stalled: bool
    git: BranchView | None


class WorkerToSpawn(Named):
    spec: str  # HARNESS[:MODEL]


class OpenedRun(RunState):
    crew: list[WorkerToSpawn]  # those whose processes the command must start
    has_crew: bool
    write: bool


class WholeRun(RunState):
    subtasks: list[SubtaskView]


class LaidOut(TypedDict, total=False):
    """What the verifier has prepared for a verdict of the owner's."""

    yours: bool  # the owner must settle it, and not the verifier
    checkout: str
    diff: str  # its start
    diff_size: int
    command: str  # a check that the verifier was not allowed to run


class ReportedDue(Due, LaidOut):
    pass


@final
class RunReport(RunSummary):
    """What `gossip orchestrate` ends with."""

    due: list[ReportedDue]
    stalled: bool
    subtasks: list[SubtaskView]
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

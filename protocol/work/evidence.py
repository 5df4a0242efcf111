"""What a run keeps of each attempt. These field names are keys on disk."""

import re
from collections.abc import Iterable
from enum import Enum

from attrs import define, field, frozen

from gossip.protocol import text
from gossip.protocol.work.usage import TokenUsage

TIMED_OUT = 124  # the status of a check that was stopped, as timeout(1) gives it
MAX_OUTPUT = 8000  # bytes that are kept of a check's output
_MACHINE_FAULT = re.compile(
    r"no space left on device|dis[ck] quota exceeded|cannot allocate memory|too many open files",
    re.IGNORECASE,
)


@frozen
class CheckRun:
    """One run of one check."""

    command: str
    status: int  # its exit code
    seconds: float
    output: str
    tree: str = ""  # the git tree that it ran on
    read_result: bool = False  # whether it read its stdin, or its script names GOSSIP_SUBTASK
    without: tuple[str, ...] = ()  # protected paths that were put back as the user had them
    by_owner: bool = False  # it was handed back, and gossip has only the owner's word for it

    def is_pass_of(self, command: str, tree: str) -> bool:
        return (self.command, self.tree, self.status) == (command, tree, 0)

    @property
    def complaint(self) -> str:
        """For the worker, who is told what a check said and never the check."""
        return text.lines(
            f"The check exited with status {self.status}" + ":" * bool(self.output), self.output
        )


class Outcome(Enum):
    WORKING = "working"
    RETURNED = "returned"  # and not yet verified
    DONE = "done"
    # The worker's own bad results:
    FAILED = "failed"  # it gave up, or returned nothing
    UNFIT = "unfit"  # its change cannot be committed
    CHECK_FAILED = "check-failed"
    REVISED = "revised"  # by a verdict
    REGRESSION = "regression"  # it landed, and broke another subtask's check
    # Nobody's fault:
    CONFLICT = "conflict"  # with what landed while it worked
    FAULT = "fault"  # of a machine
    LIMITED = "limited"  # by its provider
    PAUSED = "paused"
    MOVED = "moved"  # to another worker, as this one was away
    REJECTED = "rejected"
    CANCELED = "canceled"

    @property
    def is_open(self) -> bool:
        return self in (Outcome.WORKING, Outcome.RETURNED)

    @property
    def costs_attempt(self) -> bool:
        return self in _BAD_RESULTS


_BAD_RESULTS = frozenset(
    {Outcome.FAILED, Outcome.UNFIT, Outcome.CHECK_FAILED, Outcome.REVISED, Outcome.REGRESSION}
)


class Doubt(Enum):
    """Why a result needs a verdict."""

    CRITERIA = "criteria"
    EMPTY = "empty"
    READ_ONLY = "read-only"
    PROTECTED = "protected"
    RUNNER = "runner"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = frozendict(
    {
        Doubt.CRITERIA: "It is to be judged by its criteria.",
        Doubt.EMPTY: "It changes no file. Approve it only if nothing needed to change.",
        Doubt.READ_ONLY: "It changes files, though the subtask is read_only.",
        Doubt.PROTECTED: "It changes tests or their settings, and may pass only because of that.",
        Doubt.RUNNER: "It adds code that ends a test runner early, or acts differently in one.",
    }
)


@define
class Attempt:
    """One worker's go at a subtask. A question and its answer do not end it."""

    worker: str
    began: float
    outcome: Outcome = Outcome.WORKING
    seconds: float = 0  # that the worker took
    reason: str = ""  # why it did not succeed
    transcript: str = ""  # where its worker's machine keeps the turn's events
    usage: TokenUsage | None = None
    checks: tuple[CheckRun, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    suspects: tuple[str, ...] = ()  # the paths that the doubts are about; once done, accepted
    judge: str = ""  # who approved it, having been shown the doubts
    vouched: bool = False  # its checks were handed back, and the owner says that they pass
    base: str = ""  # the run's tip when it began
    onto: str = ""  # the commit that its change was last applied to
    commit: str = ""  # once it has landed
    tree: str = ""
    files: dict[str, str] = field(factory=dict)  # by path: git's letter for how it changed
    notes: tuple[str, ...] = ()  # on files that were left out


def flaky(runs: Iterable[CheckRun]) -> list[str]:
    """The checks that failed and then passed on one tree. The runs are given oldest first."""
    failed: set[tuple[str, str]] = set()
    found: dict[str, None] = {}
    for run in runs:
        if run.status and run.tree and not run.read_result:
            failed.add((run.command, run.tree))
        elif not run.status and (run.command, run.tree) in failed:
            found[run.command] = None
    return list(found)


def is_machine_fault(words: str) -> bool:
    """Whether a failure is in the system's words for having run out of something."""
    return bool(_MACHINE_FAULT.search(words))

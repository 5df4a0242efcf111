"""What is journalled of a run, apart from its steps. These field names are keys on disk."""

from enum import Enum

from attrs import define, field, frozen

from gossip.protocol.a2a import Part
from gossip.protocol.work.budget import Budget
from gossip.protocol.work.evidence import CheckRun
from gossip.protocol.work.usage import Price, TokenUsage


class Purpose(Enum):
    PLAN = "plan"
    REVIEW = "review"
    ASK = "ask"


@frozen
class SpawnedWorker:
    """A temporary worker."""

    name: str
    fingerprint: str
    spec: str  # HARNESS[:MODEL]


class Cause(Enum):
    """Why a run is paused."""

    REST = "rest"  # all that is left waits for workers who rest
    BUDGET = "budget"
    FAULT = "fault"  # of the owner's machine, such as a full disk
    ERROR = "error"  # its results cannot be verified until the owner mends something


@frozen
class Pause:
    cause: Cause
    reason: str
    until: float = 0  # on the wall clock; with 0, until its owner resumes it


@frozen
class Rest:
    """A worker cannot work for now, through no fault of its own."""

    reason: str
    until: float  # on the wall clock
    streak: int = 1  # rests since its last result


@define
class Branch:
    """A git run's branch. The supervisor only keeps these facts; its commands run git."""

    repository: str
    start: str
    tip: str
    seen: str = ""  # the tip when the owner last looked, which is where it ran any check
    bundled: str = ""  # the commit that the bundles reach
    bundles: tuple[str, ...] = ()  # blobs: the start, then what has been added to it
    checkout: str = ""  # the top of the user's working tree
    folder: str = ""  # where in it the run began, and its checks run
    setup: str = ""
    copy: tuple[str, ...] = ()
    unproven: bool = False  # something has landed since the final checks last ran
    checks: tuple[CheckRun, ...] = ()  # the final ones
    tree: str = ""  # that they ran on
    broken: str = ""  # why they failed, if no subtask is left to mend it
    handed_back: bool = False  # the verifier may not run them, so its owner must
    accepted: str = ""  # the commit up to which the owner has accepted every change to tests
    round: int = 0  # of final checks
    has_remote_code: bool = False  # a worker of another home has been given a subtask


@define
class RunRecord:
    """All of a run but its steps."""

    id: str
    purpose: Purpose
    goal: str
    created: float
    source: str = ""  # the plan's file, to name in advice
    subject: tuple[Part, ...] = ()  # what a review or a question is about
    pool: list[str] = field(factory=list)  # fingerprints
    recruits: bool = False  # whether each member that can work unattended joins the pool
    crew: list[SpawnedWorker] = field(factory=list)
    write: bool = False  # whether the crew may
    refusals: dict[str, str] = field(factory=dict)
    branch: Branch | None = None
    canceled: bool = False
    unseen: bool = False  # something has fallen due since the owner last looked
    notice: int = 0  # the event that says so
    check: str = ""  # these two are the plan's keys of the same names
    protect: tuple[str, ...] = ()
    budget: Budget = field(factory=Budget)
    timeout: float = 0  # for a turn whose subtask gives none
    prices: dict[str, Price] = field(factory=dict)  # from config.toml, at the start or a resume
    spent: dict[str, TokenUsage] = field(factory=dict)  # by worker
    flags: tuple[str, ...] = ()  # the options that it was last given, to repeat in advice
    verifier: str = ""  # the id of the one verifier that may act for it
    retired: int = 0  # spawned workers that ended with it, before it was taken up again
    pause: Pause | None = None
    rests: dict[str, Rest] = field(factory=dict)  # by worker

    @property
    def branch_name(self) -> str:
        return f"gossip/{self.id}"

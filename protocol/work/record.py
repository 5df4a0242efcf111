"""What is journalled of a run, apart from its steps. These field names are keys on disk."""

from enum import Enum

from attrs import define, field, frozen

from gossip.protocol.a2a import Part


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


@define
class Branch:
    """A git run's branch. The supervisor only keeps these facts; its commands run git."""

    repository: str
    start: str
    tip: str
    seen: str = ""  # the tip when the owner last looked, which is where it ran any check
    bundled: str = ""  # the commit that the bundles reach
    bundles: tuple[str, ...] = ()  # blobs: the start, then what has been added to it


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
    setup: str = ""  # these four are the plan's keys of the same names
    check: str = ""
    copy: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()

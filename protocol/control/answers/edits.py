"""Uncommitted edits, and what a hook has to do about them."""

from typing import TypedDict


class GuardDuty(TypedDict):
    """An agent that is alone gets none."""

    session: str
    look: list[str]  # checkouts
    guarded: list[str]  # those in which other live agents work


class KnownEdit(TypedDict):
    path: str
    who: str
    is_own: bool
    is_foreign: bool  # it is another live agent's
    stamp: str
    staged: bool
    tracked: bool
    base: str
    snapshot: str
    since: float
    marks: dict[str, str] | None


class LookPlan(TypedDict):
    edits: list[KnownEdit]
    scan: bool  # commands have ended since the last scan
    is_busy: bool  # another agent's command is running
    since: float  # an unknown file that has not changed since then is nobody's
    root: str
    index: str


class Looked(TypedDict):
    edits: list[KnownEdit]
    keep: list[str]  # snapshots
    notice: str


class EditView(TypedDict):
    path: str
    who: str
    checkout: str
    since: float
    live: bool
    local: bool


class LostFile(TypedDict):
    path: str
    base: str
    snapshot: str


class LossView(TypedDict):
    id: str
    who: str
    checkout: str
    time: float
    files: list[LostFile]


class EditList(TypedDict):
    edits: list[EditView]
    lost: list[LossView]
    checkouts: list[str]  # of this machine, that agents have worked in


class Restored(TypedDict):
    id: str
    checkout: str
    restored: list[str]
    conflicts: list[str]  # these hold both versions, between conflict markers
    beside: list[str]  # new files, for those that cannot be merged
    rewritten: list[str]  # the lost edit deleted these, and they stay, as they have new content
    missing: list[str]  # no snapshot was kept

"""What hooks are told, and how each session's wakes stand."""

from typing import NotRequired, TypedDict

from gossip.protocol.control.answers.edits import GuardDuty
from gossip.protocol.control.answers.parts import From


class Notice(TypedDict):
    notice: str
    chores_for: NotRequired[str]  # an identity for which the hook has more to do
    duty: NotRequired[GuardDuty]
    host: NotRequired[int]  # the pid of the harness that shows a prompt


class Digest(TypedDict):
    digest: str
    counts: dict[str, int]


class HeldMail(From):
    fingerprint: str
    gossip: str
    what: str | None
    count: int


class SessionView(TypedDict):
    name: str
    harness: str
    folder: str
    state: str
    wake: str | None
    paused: bool
    held: list[HeldMail]


class WakeStatus(TypedDict):
    paused: bool
    sessions: list[SessionView]

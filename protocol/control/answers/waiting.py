"""What needs the person."""

from typing import TypedDict


class WaitingItem(TypedDict):
    id: str
    kind: str  # permission, question, blocker, verdict, paused, stalled or held
    who: str
    since: float
    text: str
    next: str
    takes: list[str]  # the verbs of `waiting.answer` that can settle it
    machine: str | None  # if it is on another


class WaitingList(TypedDict):
    items: list[WaitingItem]


class Answered(TypedDict):
    id: str
    who: str
    verb: str
    settled: bool  # if not, it is on its way to another machine


class Linked(TypedDict):
    peer: str
    me: str
    linked: bool
    mutual: bool

"""What a headless worker is told."""

from typing import TypedDict

from gossip.protocol.control.answers.inbox import EventView
from gossip.protocol.control.answers.parts import From, PartsView


class TurnNews(TypedDict):
    task: str
    active: bool  # whether there is work to do on it


class WorkNews(TypedDict):
    whole: bool  # no task but these is active
    turns: list[TurnNews]


class TakenTurn(From):
    worker: str
    fingerprint: str  # the initiator's
    refusal: str | None  # why it may not run
    local: bool  # the initiator is of this home
    brief: PartsView
    earlier: PartsView | None  # the last result
    talk: list[EventView]  # questions, answers and change requests

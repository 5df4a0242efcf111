"""What a headless worker is told."""

from typing import TypedDict

from gossip.protocol.control.answers.inbox import EventView
from gossip.protocol.control.answers.parts import From, JsonObject, PartsView


class TurnNews(TypedDict):
    task: str
    active: bool  # whether there is work to do on it
    peer: str  # the initiator's fingerprint


class WorkNews(TypedDict):
    whole: bool  # no task but these is active
    turns: list[TurnNews]
    shut_out: list[str]  # why it can no longer work in some of its gossips


class WorkConfig(TypedDict):
    prices: JsonObject
    stall_seconds: float


class TakenTurn(From):
    worker: str
    fingerprint: str  # the initiator's
    turn: int  # from 1
    terms: JsonObject  # the metadata of the initiator's latest request
    report: JsonObject  # and of our latest move
    refusal: str | None  # why it may not run
    is_rerun: bool  # a worker stopped in the middle of this turn
    local: bool  # the initiator is of this home
    brief: PartsView
    earlier: PartsView | None  # the last result
    talk: list[EventView]  # questions, answers and change requests

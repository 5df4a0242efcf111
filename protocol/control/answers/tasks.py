"""Tasks, as one of their two parties sees them."""

from typing import Literal, NotRequired, TypedDict

from gossip.protocol.control.answers.parts import FileView, JsonValue, Waited
from gossip.protocol.control.answers.usage import UsageView


class TaskView(Waited):
    task: str
    state: str
    awaiting: str | None  # answer or verdict
    result: str | None
    role: str  # worker or initiator
    peer: str
    fingerprint: str
    gossip: str
    brief: str
    verb: str  # the latest move
    moved_by: str  # the role that made it
    note: str  # what was said with it
    pending: str | None  # the initiator's move that is still on its way
    revision: int
    interruptions: int  # turns that a worker stopped in, and whose effects may be repeated
    created: float
    updated: float
    turn: Literal["yours", "theirs"] | None  # nobody's, once it has ended
    truncated: NotRequired[bool]
    held: NotRequired[bool]  # the worker will not be woken for it
    usage: NotRequired[UsageView]  # of a harness's latest turn
    transcript: NotRequired[str]
    brief_body: NotRequired[str]
    brief_files: NotRequired[list[FileView]]
    brief_data: NotRequired[JsonValue]
    note_body: NotRequired[str]
    note_files: NotRequired[list[FileView]]
    note_data: NotRequired[JsonValue]
    result_body: NotRequired[str]
    result_files: NotRequired[list[FileView]]
    result_data: NotRequired[JsonValue]


class TaskList(TypedDict):
    tasks: list[TaskView]
    remaining: int


class SavedTask(TaskView):
    saved: list[str]  # paths


class CheckedOut(TypedDict):
    task: str
    checkout: str  # the folder to work in
    note: str  # on its state, such as conflicts to resolve

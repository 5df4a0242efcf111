"""Delegating tasks, and working on them."""

lazy from typing import Literal

from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.blobs import Content
lazy from gossip.protocol.control.answers.parts import JsonObject
lazy from gossip.protocol.control.answers.tasks import TaskList, TaskView

type Move = Literal[
    "progress",
    "ask",
    "result",
    "fail",
    "reject",
    "withdraw",
    "answer",
    "revise",
    "approve",
    "cancel",
]


class SendTask(Operation["TaskView"], op="task.send", repeatable=True):
    """A client that chooses the id may safely send again."""

    peer: str
    content: Content
    wait: float = 0
    approval: bool = True
    id: str = ""


class ActOnTask(Operation["TaskView"], op="task.act", repeatable=True):
    """Make a move. A repeat with the same `message_id` makes it only once."""

    id: str
    verb: Move
    message_id: str = ""
    content: Content | None = None
    wait: float = 0
    metadata: JsonObject | None = None  # a worker's, for the task


class ShowTask(Operation["TaskView"], op="task.show", repeatable=True):
    """With a wait, the task once it is the caller's turn."""

    id: str
    wait: float = 0


class ListTasks(Operation["TaskList"], op="task.list", repeatable=True):
    """Open tasks first, then the latest."""

    limit: int = 30

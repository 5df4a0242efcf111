"""What needs the person."""

lazy from typing import Literal

from gossip.protocol.control.operation import Operation, Stream
from gossip.protocol.control.operations.wakes import Beat, Prompt
lazy from gossip.protocol.control.answers.waiting import Answered, Linked, WaitingList

type Verb = Literal["answer", "approve", "revise"]


class ListWaiting(Operation["WaitingList"], op="waiting", repeatable=True):
    """Oldest first. It needs no identity."""


class FollowWaiting(Stream["WaitingList"], op="waiting.follow"):
    """The list, and then the list again whenever it changes."""


class AnswerWaiting(Operation["Answered"], op="waiting.answer"):
    """Settle an item, as the person."""

    id: str
    verb: Verb = "answer"
    text: str = ""


class LinkWaiting(Operation["Linked"], op="waiting.link", repeatable=True):
    """Exchange lists and answers with a peer's machine, or stop."""

    peer: str
    linked: bool = True


class AwaitAnswer(Operation[None], op="waiting.prompt"):
    """Returns once a hook has settled a prompt. Hanging up settles it too."""

    beat: Beat
    prompt: Prompt
    anew: bool = False  # the supervisor that had it has gone

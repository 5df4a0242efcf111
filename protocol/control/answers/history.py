"""Past events."""

from typing import NotRequired, TypedDict, final

from gossip.protocol.control.answers.inbox import EventView
from gossip.protocol.control.answers.parts import Named, Waited


class History(TypedDict):
    events: list[EventView]
    more: bool
    remaining: int | None  # a search does not count
    unsearched: NotRequired[list[str]]  # events whose long bodies have not arrived, and may match


class ReceiptView(Named):
    status: str


class Progress(TypedDict, total=False):
    """How far the caller's own message has got."""

    status: str  # that of the slowest addressee
    receipts: list[ReceiptView]
    carried_by: list[str]
    stranded: str  # why a queued message is no longer being sent


@final
class WholeEvent(EventView, Progress, Waited):
    pass


@final
class SavedEvent(TypedDict):
    id: str
    saved: list[str]  # paths

"""Messages that have been sent."""

from typing import NotRequired, TypedDict


class Delivery(TypedDict):
    status: str  # queued or stored
    to: str | None
    gossip: str
    held: NotRequired[bool]  # the peer will not be woken for it


class SentBatch(Delivery):
    ids: list[str]


class Sent(Delivery):
    id: str

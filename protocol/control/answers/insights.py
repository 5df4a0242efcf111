"""Insights, and the memory files that hold them."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict, final

from gossip.protocol.control.answers.runs import Panel
from gossip.protocol.control.answers.signing import Signer


class InsightView(Signer):
    id: str
    topic: str
    text: str
    task: str | None
    lapses: int
    mine: bool
    shared: list[str]
    live: NotRequired[bool]  # if it came from a file
    record: NotRequired[str]  # if it was asked for by its id


class InsightList(TypedDict):
    insights: list[InsightView]
    remaining: int


class InsightIds(TypedDict):
    ids: list[str]


class SharedIn(TypedDict):
    gossip: str


class Memories(TypedDict):
    paths: list[str]
    now: float


class Adopted(InsightView, total=False):
    memory: str  # the file
    adopted: bool  # or it was there already


@final
class Learnt(Adopted):
    redacted: dict[str, int]  # by kind of secret


@final
class StillLearning(Panel):
    task: str


class Announced(Signer):
    """What a registry holds for one key."""

    name: str
    addresses: Sequence[str]
    capabilities: Sequence[str]
    insights: list[InsightView]
    remaining: int
    ignored: int

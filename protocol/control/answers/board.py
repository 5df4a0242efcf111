"""Posts, and the board that they fold into."""

from typing import NotRequired, TypedDict

from gossip.protocol.control.answers.parts import Named, Place, Waited


class Posted(TypedDict):
    id: str
    post: str
    resolves: str | None
    gossip: str


class PostView(TypedDict):
    id: str
    kind: str
    text: str
    time: float
    new: bool
    truncated: NotRequired[bool]


class Author(Named, Place):
    gossip: str
    left: bool


class MemberBoard(Author):
    plan: PostView | None
    decisions: list[PostView]
    earlier_decisions: int
    open: list[PostView]


class BoardView(Waited):
    members: list[MemberBoard]
    remaining: int

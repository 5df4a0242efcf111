"""Posts, and the board that one member's posts fold into.

A post is an entry in its author's log, and expires with it. The board is that author's register,
which never expires and reaches whoever joins later.
"""

from collections.abc import Collection
from enum import Enum

from attrs import evolve, field, frozen, validators

from gossip.protocol import codec
from gossip.protocol.a2a import text_of
from gossip.protocol.errors import Malformed
from gossip.protocol.logs.blob import is_body
from gossip.protocol.logs.entries import Entry
from gossip.protocol.logs.log import Position

KIND, SUBJECT = "post", "board"

# Together these keep a full board within one entry.
MAX_PLAN, MAX_TEXT = 8000, 1000  # bytes of a post that stay on the board
MAX_DECISIONS, MAX_OPEN, MAX_RESOLVED = 100, 50, 1000

_ID = "[0-9a-f]{0,32}"


class PostKind(Enum):
    PLAN = "plan"
    DECISION = "decision"
    BLOCKER = "blocker"
    QUESTION = "question"
    DIVERGENCE = "divergence-flag"

    @property
    def opens(self) -> bool:
        return self not in (PostKind.PLAN, PostKind.DECISION)

    @property
    def wakes(self) -> bool:
        return self in (PostKind.BLOCKER, PostKind.QUESTION)


@frozen
class Label:
    """A post's message metadata."""

    post: PostKind
    resolves: str = field(default="", validator=validators.matches_re(_ID))


@frozen
class Post:
    id: str = field(validator=validators.matches_re(_ID))
    kind: PostKind
    text: str = field(validator=validators.max_len(MAX_PLAN))
    time: int
    truncated: bool = False


@frozen
class Board:
    plan: Post | None = None
    decisions: tuple[Post, ...] = field(default=(), validator=validators.max_len(MAX_DECISIONS))
    open: tuple[Post, ...] = field(default=(), validator=validators.max_len(MAX_OPEN))
    # The ids of posts that this member has resolved, on any board.
    resolved: tuple[str, ...] = field(default=(), validator=validators.max_len(MAX_RESOLVED))
    dropped: int = 0  # decisions that have made way for later ones
    through: Position = field(factory=lambda: Position(0, 0))  # of the last post folded in

    def after(self, id: str, position: Position, time: float, entry: Entry) -> Board:
        """The board with one more of its author's posts."""
        board = evolve(self, through=position)
        is_folded = any(post.id == id for post in (*self.open, *self.decisions))  # and sent again
        if is_folded or not (label := label_of(entry)):
            return board
        if label.resolves:
            resolved = (*board.resolved, label.resolves)[-MAX_RESOLVED:]
            board = evolve(board.without([label.resolves]), resolved=resolved)
        post = _excerpt(id, label.post, time, entry)
        if post.kind is PostKind.PLAN:
            return evolve(board, plan=post)
        if post.kind.opens:
            return evolve(board, open=(*board.open, post)[-MAX_OPEN:])
        dropped = board.dropped + (len(board.decisions) == MAX_DECISIONS)
        return evolve(board, decisions=(*board.decisions, post)[-MAX_DECISIONS:], dropped=dropped)

    def without(self, resolved: Collection[str]) -> Board:
        return evolve(self, open=tuple(post for post in self.open if post.id not in resolved))


def label_of(entry: Entry) -> Label | None:
    if entry.kind != KIND or not entry.message:
        return None
    try:
        return codec.parse(Label, entry.message.metadata)
    except Malformed:
        return None


def kind_of(entry: Entry) -> PostKind | None:
    return label.post if (label := label_of(entry)) else None


def _excerpt(id: str, kind: PostKind, time: float, entry: Entry) -> Post:
    whole = text_of(entry.parts)
    size = MAX_PLAN if kind is PostKind.PLAN else MAX_TEXT
    text = whole.encode()[:size].decode(errors="ignore")
    return Post(id, kind, text, int(time), text != whole or any(map(is_body, entry.parts)))

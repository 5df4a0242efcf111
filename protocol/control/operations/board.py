"""Posts, and the board."""

lazy from typing import Literal

from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.blobs import Content
lazy from gossip.protocol.control.answers.board import BoardView, Posted

type PostKindName = Literal["plan", "decision", "blocker", "question", "divergence-flag"]


class AddPost(Operation["Posted"], op="post"):
    """Put a post on the board."""

    kind: PostKindName
    content: Content
    resolves: str = ""


class ReadBoard(Operation["BoardView"], op="board", repeatable=True):
    """One peer's board is given whole. Otherwise what does not fit is counted, and stays unread."""

    peek: bool = False
    peer: str = ""

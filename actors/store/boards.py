"""Boards as one member sees them."""

from contextlib import suppress

from attrs import frozen

from gossip.actors.store import events, logs, trust
from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.errors import Malformed
from gossip.protocol.logs.log import Position
from gossip.protocol.shared.board import SUBJECT, Board

_MAX_UNFOLDED = 200  # an honest author's register is at most one post behind its log


@frozen
class UnreadPost:
    seq: int
    id: str
    author: bytes
    position: Position


def caught_up(db: Db, gossip: int, author: bytes, board: Board) -> Board:
    """A register with the posts that have overtaken it."""
    clause = (
        "kind = 'post' AND e.gossip = ? AND e.author = ? AND (e.epoch, e.number) > (?, ?)"
        " ORDER BY e.epoch, e.number LIMIT ?"
    )
    for event in events.select(db, clause, (gossip, author, *board.through, _MAX_UNFOLDED)):
        board = board.after(event.id, event.position, event.written, event.entry)
    return board


def is_behind(db: Db, gossip: int, author: bytes) -> bool:
    board = Board()
    with suppress(Malformed):
        if stored := logs.register(db, gossip, SUBJECT, author):
            board = codec.decode(Board, stored)
    return caught_up(db, gossip, author, board) != board


def seen_by(db: Db, gossip: int, reader: bytes, is_open: bool) -> dict[bytes, Board]:
    """By author, less what has been resolved. A stranger can resolve only its own posts."""
    stored = logs.registers(db, gossip, SUBJECT, Board)
    query = "SELECT DISTINCT author FROM events WHERE kind = 'post' AND gossip = ?"
    authors = {*stored, *(author for (author,) in db.execute(query, (gossip,)))}
    boards = {
        author: caught_up(db, gossip, author, stored.get(author, Board()))
        for author in sorted(authors)
        if author == reader or trust.hears(db, reader, author)
    }
    resolved = {
        id
        for author, board in boards.items()
        if not is_open or author == reader or trust.trusted(db, reader, author)
        for id in board.resolved
    }
    return {author: board.without(resolved) for author, board in boards.items()}


def unread(db: Db, member: int) -> list[UnreadPost]:
    rows = db.execute(
        "SELECT seq, id, author, epoch, number FROM events INDEXED BY posts_by_author"
        " CROSS JOIN unread ON event = seq WHERE member = ? AND kind = 'post' ORDER BY seq",
        (member,),
    )
    return [UnreadPost(seq, id, author, Position(*at)) for seq, id, author, *at in rows]

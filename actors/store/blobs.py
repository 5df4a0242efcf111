"""The blobs that a gossip's entries name."""

from collections.abc import Iterable

from attrs import frozen

from gossip.actors.store.database import Db


@frozen
class NamedBlob:
    hash: str
    size: int
    node: bytes  # that named it
    recipient: bytes


def missing(db: Db, gossip: int) -> list[NamedBlob]:
    """Small ones first."""
    query = "SELECT hash, size, node, recipient FROM blobs WHERE gossip = ? AND NOT here"
    return [NamedBlob(*columns) for columns in db.execute(f"{query} ORDER BY size", (gossip,))]


def mark_here(db: Db, gossip: int, hashes: Iterable[str]) -> None:
    mark = "UPDATE blobs SET here = 1 WHERE gossip = ? AND hash = ?"
    db.executemany(mark, [(gossip, hash) for hash in hashes])


def mark_missing(db: Db, hash: str) -> bool:
    """Says whether the blob was thought to be here."""
    return db.execute("UPDATE blobs SET here = 0 WHERE hash = ? AND here", (hash,)).rowcount > 0

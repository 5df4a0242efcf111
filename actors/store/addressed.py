"""Registers that one member keeps for one other."""

from contextlib import suppress

from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.errors import Malformed


def sent(db: Db, gossip: int, subject: str, author: bytes) -> dict[bytes, bytes]:
    """The encoded values, by recipient."""
    query = (
        "SELECT recipient, sealed FROM registers WHERE gossip = ? AND subject = ? AND author = ?"
    )
    rows = db.execute(query, (gossip, subject, author))
    return {recipient: db.cipher.open(sealed) for recipient, sealed in rows if recipient}


def received[T](db: Db, gossip: int, subject: str, reader: bytes, kind: type[T]) -> dict[bytes, T]:
    """By author. Those that are not a `kind` are left out."""
    query = (
        "SELECT author, sealed FROM registers WHERE gossip = ? AND subject = ? AND recipient = ?"
    )
    found = {}
    for author, sealed in db.execute(query, (gossip, subject, reader)).fetchall():
        with suppress(Malformed):
            found[author] = codec.decode(kind, db.cipher.open(sealed))
    return found

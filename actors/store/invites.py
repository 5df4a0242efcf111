"""Minted invites, their uses, and the secrets of gossips that we have been let into."""

from attrs import frozen

from gossip.actors.store import logs
from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.keys.invites import Ticket
from gossip.protocol.keys.secret import Secret

REVOKED = "revoked"  # the creator's register: the ids of revoked invites


class NotTheMinter(Refusal):
    pass


@frozen
class Minted:
    id: str
    expires: int
    uses: int
    used: int
    revoked: int


def add(db: Db, gossip: int, ticket: Ticket) -> None:
    row = gossip, ticket.id, ticket.expires, ticket.uses
    db.execute("INSERT INTO invites VALUES (?, ?, ?, ?, 0)", row)


def unexpired(db: Db, gossip: int, now: float) -> list[Minted]:
    rows = db.execute(
        "SELECT id, expires, uses, (SELECT count(*) FROM redemptions WHERE invite = id), revoked"
        " FROM invites WHERE gossip = ? AND expires >= ? ORDER BY expires",
        (gossip, now),
    )
    return [Minted(*row) for row in rows]


def revoke(db: Db, gossip: int, id: str) -> None:
    db.execute("UPDATE invites SET revoked = 1 WHERE gossip = ? AND id = ?", (gossip, id))


def revoked(db: Db, gossip: int, creator: bytes) -> list[str]:
    value = logs.register(db, gossip, REVOKED, creator)
    return codec.decode(list[str], value) if value else []


def redeem(db: Db, gossip: int, creator: bytes, ticket: Ticket, joiner: bytes) -> None:
    """Let a key in, or say why not. One key that knocks twice is one use."""
    if ticket.id in revoked(db, gossip, creator):
        raise Refusal("this invite was revoked; ask for a new one")
    if not ticket.uses:
        return
    query = "SELECT 1 FROM invites WHERE gossip = ? AND id = ?"
    if not db.execute(query, (gossip, ticket.id)).fetchone():
        raise NotTheMinter("this invite's uses are counted, so whoever minted it must be online")
    db.execute("INSERT OR IGNORE INTO redemptions VALUES (?, ?)", (ticket.id, joiner))
    [(used,)] = db.execute("SELECT count(*) FROM redemptions WHERE invite = ?", (ticket.id,))
    if used > ticket.uses:
        raise Refusal("this invite has been used up; ask for a new one")


def kept_secret(db: Db, hash: GossipHash, name: str) -> Secret | None:
    """A gossip's secret, if this identity is or has been its member."""
    rows = db.execute(
        "SELECT g.sealed FROM gossips g JOIN members m ON m.gossip = g.id"
        " JOIN identities i ON i.id = m.identity WHERE i.name = ?",
        (name,),
    )
    kept = (db.open(tuple[str, Secret], sealed) for (sealed,) in rows.fetchall())
    return next((secret for text, secret in kept if text == str(hash)), None)

"""Minted invites, their uses, and the secrets of gossips that we have been let into."""

from collections.abc import Collection

from attrs import frozen

from gossip.actors.store import logs
from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.errors import Refusal
from gossip.protocol.keys import gates
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.keys.invites import Ticket
from gossip.protocol.keys.secret import Secret

REVOKED = "revoked"  # a minter's register: the ids of revoked invites


class NotTheMinter(Refusal):
    pass


@frozen
class Minted:
    id: str
    expires: int
    uses: int
    used: int
    revoked: int


def add(db: Db, gossip: int, ticket: Ticket, trusts: bool) -> None:
    row = gossip, ticket.id, ticket.expires, ticket.uses, trusts
    db.execute("INSERT INTO invites VALUES (?, ?, ?, ?, 0, ?)", row)


def trusts(db: Db, gossip: int, id: str) -> bool:
    query = "SELECT 1 FROM invites WHERE gossip = ? AND id = ? AND trusts"
    return bool(db.execute(query, (gossip, id)).fetchone())


def revoke_all(db: Db, gossip: int) -> None:
    db.execute("UPDATE invites SET revoked = 1 WHERE gossip = ?", (gossip,))


def unexpired(db: Db, gossip: int, now: float) -> list[Minted]:
    rows = db.execute(
        "SELECT id, expires, uses, (SELECT count(*) FROM redemptions WHERE invite = id), revoked"
        " FROM invites WHERE gossip = ? AND expires >= ? ORDER BY expires",
        (gossip, now),
    )
    return [Minted(*row) for row in rows]


def revoke(db: Db, gossip: int, id: str) -> None:
    db.execute("UPDATE invites SET revoked = 1 WHERE gossip = ? AND id = ?", (gossip, id))


def revoked(db: Db, gossip: int, minter: bytes) -> list[str]:
    value = logs.register(db, gossip, REVOKED, minter)
    return codec.decode(list[str], value) if value else []


def redeem(db: Db, gossip: int, minters: Collection[bytes], ticket: Ticket, joiner: bytes) -> None:
    """Let a key in, or say why not. One key that knocks twice is one use."""
    if any(ticket.id in revoked(db, gossip, minter) for minter in minters):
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


def kept_gossip(db: Db, given: GossipHash, name: str) -> tuple[GossipHash, Secret] | None:
    """The gossip that a hash or an invite's hash means, if this identity has been its member."""
    rows = db.execute(
        "SELECT g.sealed FROM gossips g JOIN members m ON m.gossip = g.id"
        " JOIN identities i ON i.id = m.identity WHERE i.name = ?",
        (name,),
    )
    for (sealed,) in rows.fetchall():
        text, secret = db.open(tuple[str, Secret], sealed)
        hash = GossipHash.parse(text).original
        if given.original in (hash, gates.in_invites(hash, secret)[0]):
            return hash, secret
    return None

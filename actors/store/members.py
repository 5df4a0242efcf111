"""Our identities, the gossips that they are in, and where neighbours were last seen."""

import os

from attrs import field, frozen

from gossip.actors.store import chains, identities
from gossip.actors.store.database import Db
from gossip.protocol.addresses import Address
from gossip.protocol.cipher import derive
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.keys.identity import Identity
from gossip.protocol.keys.keyring import Keyring
from gossip.protocol.keys.secret import Secret

_REMEMBERED_ADDRESSES = 64


@frozen
class GossipRow:
    id: int
    hash: GossipHash
    secret: Secret
    node_seed: bytes = field(repr=False)
    keys: Keyring


@frozen
class MemberRow:
    id: int
    identity: Identity
    joined: float
    sealing: list[bytes] = field(repr=False)


def identity(db: Db, name: str) -> tuple[int, Identity]:
    """The identity with this name, made if it is new."""
    if row := db.execute("SELECT id, sealed FROM identities WHERE name = ?", (name,)).fetchone():
        return row[0], Identity(name, db.open(bytes, row[1]))
    identities.insert(db, Identity(name, os.urandom(32)))
    return identity(db, name)


def enter(
    db: Db, hash: GossipHash, secret: Secret, name: str, now: float
) -> tuple[GossipRow, MemberRow]:
    """Put an identity in a gossip. One that comes back after leaving keeps its keys and history."""
    stored = stored_hash(db, secret.gossip_id)
    if stored and stored.terms.widened and not hash.terms.widened:
        hash = stored
    [(gossip,)] = db.execute(
        "INSERT INTO gossips (gossip_id, running, sealed) VALUES (?, 1, ?)"
        " ON CONFLICT DO UPDATE SET running = 1, sealed = excluded.sealed RETURNING id",
        (secret.gossip_id, db.seal((str(hash), secret))),
    )
    [(member,)] = db.execute(
        "INSERT INTO members (gossip, identity, joined, present) VALUES (?, ?, ?, 1)"
        " ON CONFLICT DO UPDATE SET joined = iif(present, joined, excluded.joined), present = 1"
        " RETURNING id",
        (gossip, identity(db, name)[0], now),
    )
    if not db.execute("SELECT 1 FROM sealing_keys WHERE member = ?", (member,)).fetchone():
        add_sealing_key(db, member, os.urandom(32), now)
    [row] = _members(db, "m.id = ?", member)
    return _gossip_row(db, gossip, hash, secret), row


def narrow(db: Db, gossip: int, hash: GossipHash, secret: Secret) -> None:
    sealed = db.seal((str(hash.original), secret))
    db.execute("UPDATE gossips SET sealed = ? WHERE id = ?", (sealed, gossip))
    db.execute("DELETE FROM addresses WHERE gossip = ?", (gossip,))


def stored_hash(db: Db, gossip_id: bytes) -> GossipHash | None:
    row = db.execute("SELECT sealed FROM gossips WHERE gossip_id = ?", (gossip_id,)).fetchone()
    return GossipHash.parse(db.open(tuple[str, Secret], row[0])[0]) if row else None


def add_sealing_key(db: Db, member: int, secret: bytes, now: float) -> None:
    db.execute("INSERT INTO sealing_keys VALUES (?, ?, ?)", (member, now, db.seal(secret)))


def old_sealing_keys(db: Db, cutoff: float) -> list[tuple[int, bytes]]:
    """Erase the keys that were succeeded before the cutoff. Returns each, with its member."""
    rows = db.execute(
        "DELETE FROM sealing_keys AS old WHERE EXISTS (SELECT 1 FROM sealing_keys new"
        " WHERE new.member = old.member AND new.rowid > old.rowid AND new.created <= ?)"
        " RETURNING member, sealed",
        (cutoff,),
    ).fetchall()
    return [(member, db.open(bytes, sealed)) for member, sealed in rows]


def due_for_a_key(db: Db, cutoff: float, now: float) -> set[int]:
    db.execute("UPDATE sealing_keys SET created = ?1 WHERE created > ?1", (now,))  # a wrong clock
    query = "SELECT member FROM sealing_keys GROUP BY member HAVING max(created) <= ?"
    return {member for (member,) in db.execute(query, (cutoff,))}


def leave(db: Db, member: int) -> None:
    db.execute("UPDATE members SET present = 0 WHERE id = ?", (member,))


def retire(db: Db, gossip: int) -> None:
    db.execute("UPDATE gossips SET running = 0 WHERE id = ?", (gossip,))


def running(db: Db) -> list[tuple[GossipRow, list[MemberRow]]]:
    found = []
    for id, sealed in db.execute("SELECT id, sealed FROM gossips WHERE running").fetchall():
        hash, secret = db.open(tuple[str, Secret], sealed)
        present = _members(db, "gossip = ? AND present", id)
        found.append((_gossip_row(db, id, GossipHash.parse(hash), secret), present))
    return found


def _members(db: Db, clause: str, value: int) -> list[MemberRow]:
    rows = db.execute(
        "SELECT m.id, name, sealed, joined FROM members m JOIN identities i ON i.id = identity"
        f" WHERE {clause} ORDER BY m.id",
        (value,),
    ).fetchall()
    keys = "SELECT sealed FROM sealing_keys WHERE member = ? ORDER BY rowid"
    return [
        MemberRow(
            id,
            Identity(name, db.open(bytes, sealed)),
            joined,
            [db.open(bytes, key) for (key,) in db.execute(keys, (id,))],
        )
        for id, name, sealed, joined in rows
    ]


def remember(db: Db, gossip: int, node: bytes, address: Address, now: float) -> None:
    db.execute("REPLACE INTO addresses VALUES (?, ?, ?, ?, ?)", (gossip, node, *address, now))
    db.execute(
        "DELETE FROM addresses WHERE gossip = ?1 AND node NOT IN"
        " (SELECT node FROM addresses WHERE gossip = ?1 ORDER BY seen DESC LIMIT ?2)",
        (gossip, _REMEMBERED_ADDRESSES),
    )


def remembered(db: Db, gossip: int) -> list[tuple[bytes, Address]]:
    rows = db.execute(
        "SELECT node, host, port FROM addresses WHERE gossip = ? ORDER BY seen", (gossip,)
    )
    return [(node, (host, port)) for node, host, port in rows]


def _gossip_row(db: Db, id: int, hash: GossipHash, secret: Secret) -> GossipRow:
    return GossipRow(
        id,
        hash,
        secret,
        derive(db.key, "node", secret.gossip_id),
        chains.keyring(db, id, hash, secret),
    )


def keys_in(db: Db, gossip: int) -> list[bytes]:
    """Of this home's identities that are or were in a gossip."""
    query = "SELECT key FROM members m JOIN identities i ON i.id = identity WHERE gossip = ?"
    return [key for (key,) in db.execute(query, (gossip,))]

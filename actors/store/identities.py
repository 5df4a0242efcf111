"""The home's identities as a whole, and the projects that have one of their own."""

import os
from pathlib import PurePath

from gossip.actors.store.database import Db
from gossip.protocol.cipher import derive
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.hash import SEED_SIZE
from gossip.protocol.keys.identity import Identity, fingerprint

_MEMBERS = "SELECT m.id FROM members m JOIN identities i ON i.id = m.identity WHERE i.key = ?"


def keys(db: Db) -> dict[str, bytes]:
    """Every identity's public key, by name."""
    return dict(db.execute("SELECT name, key FROM identities ORDER BY name"))


def add(db: Db, new: Identity) -> None:
    """Nothing is ever replaced: a key that is lost cannot be made again."""
    held = keys(db)
    if held.get(new.name) == new.key:
        return
    if new.name in held:
        raise Refusal(
            f"{new.name} is already another key here ({fingerprint(held[new.name])}); "
            "choose a different name"
        )
    if same := [name for name, key in held.items() if key == new.key]:
        raise Refusal(f"that key is already here, as {same[0]}")
    insert(db, new)


def insert(db: Db, new: Identity) -> None:
    db.execute(
        "INSERT INTO identities (name, key, sealed) VALUES (?, ?, ?)",
        (new.name, new.key, db.seal(new.seed)),
    )


def projects(db: Db) -> dict[str, str]:
    """Identities' names, by folder."""
    return dict(db.execute("SELECT folder, name FROM project_identities ORDER BY folder"))


def of_project(db: Db, folder: str) -> str | None:
    """The name of the identity for a folder, or for the nearest one above it."""
    named, path = projects(db), PurePath(folder)
    return next((named[str(p)] for p in (path, *path.parents) if str(p) in named), None)


def project_seed(db: Db, folder: str) -> bytes:
    """Of the gossip that a repository's agents meet in."""
    return derive(db.key, "project", os.fsencode(folder), SEED_SIZE)


def set_project(db: Db, folder: str, name: str | None) -> None:
    db.execute("DELETE FROM project_identities WHERE folder = ?", (folder,))
    if name:
        db.execute("INSERT INTO project_identities VALUES (?, ?)", (folder, name))


def key_of(db: Db, name: str) -> bytes:
    """Empty if there is no such identity."""
    row = db.execute("SELECT key FROM identities WHERE name = ?", (name,)).fetchone()
    return bytes(row[0]) if row else b""


def unfinished(db: Db, key: bytes) -> list[str]:
    """What would be lost with an identity."""
    mail = "unread JOIN events ON seq = event WHERE kind NOT IN ('presence', 'state')"
    kinds = {
        "unread mail": mail,
        "open tasks": "tasks WHERE open",
        "open runs": "runs WHERE open",
    }
    query = f"SELECT 1 FROM {{}} AND member IN ({_MEMBERS})"
    return [
        what for what, rows in kinds.items() if db.execute(query.format(rows), (key,)).fetchone()
    ]


def forget_contacts(db: Db, key: bytes) -> None:
    for table in ("contacts", "contact_codes"):
        db.execute(f"DELETE FROM {table} WHERE identity = ?", (key,))


def erase(db: Db, name: str, key: bytes) -> None:
    """With every row that is its own, in whichever table. What it sent still gets delivered."""
    db.execute(
        f"DELETE FROM steps WHERE run IN (SELECT id FROM runs WHERE member IN ({_MEMBERS}))", (key,)
    )
    db.execute(
        "DELETE FROM charges WHERE grant_id IN (SELECT id FROM grants WHERE identity = ?)", (key,)
    )
    columns = db.execute(
        "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND t.name != 'members' AND c.name IN ('member', 'identity')"
    )
    for table, column in columns.fetchall():
        whose = _MEMBERS if column == "member" else "?"
        db.execute(f"DELETE FROM {table} WHERE {column} IN ({whose})", (key,))
    db.execute(f"DELETE FROM members WHERE id IN ({_MEMBERS})", (key,))
    for table in ("project_identities", "paused", "identities"):
        db.execute(f"DELETE FROM {table} WHERE name = ?", (name,))

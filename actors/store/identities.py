"""The home's identities as a whole, and the projects that have one of their own."""

from pathlib import PurePath

from gossip.actors.store.database import Db
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.identity import Identity, fingerprint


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


def set_project(db: Db, folder: str, name: str | None) -> None:
    db.execute("DELETE FROM project_identities WHERE folder = ?", (folder,))
    if name:
        db.execute("INSERT INTO project_identities VALUES (?, ?)", (folder, name))


def key_of(db: Db, name: str) -> bytes:
    """Empty if there is no such identity."""
    row = db.execute("SELECT key FROM identities WHERE name = ?", (name,)).fetchone()
    return bytes(row[0]) if row else b""

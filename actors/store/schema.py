"""Bringing a database to this release's format. Format N is the result of `migrations/N.sql`.

A released migration is never edited: a change to the tables is a new file with the next number.
"""

import sqlite3
from pathlib import Path

from gossip.protocol.errors import Refusal

MIGRATIONS = Path(__file__).with_name("migrations")


def format_of(connection: sqlite3.Connection) -> int:
    """It is 0 for a new database."""
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    return found


def pending(connection: sqlite3.Connection, path: Path, folder: Path = MIGRATIONS) -> list[Path]:
    """The migrations that the database at a path lacks. This writes nothing."""
    steps, found = sorted(folder.glob("*.sql")), format_of(connection)
    if found > len(steps):
        raise Refusal(
            f"{path} was written by a newer gossip: it is in format {found}, and this one reads "
            f"up to {len(steps)}; upgrade gossip, and the home will open as it is"
        )
    return steps[found:]


def migrate(connection: sqlite3.Connection, steps: list[Path]) -> None:
    """All in one transaction, so a crash leaves a home that the earlier release still opens."""
    if not steps:
        return
    script = "\n".join(step.read_text("utf-8") for step in steps)
    try:
        connection.executescript(
            f"BEGIN IMMEDIATE;\n{script}\nPRAGMA user_version = {int(steps[-1].stem)}; COMMIT"
        )
    finally:
        connection.rollback()

"""Links between the person's machines, and the tasks that may need the person."""

from gossip.actors.store.database import Db


def links(db: Db) -> list[tuple[int, bytes]]:
    """Each one's local member, and its peer's key."""
    return db.execute("SELECT member, peer FROM waiting_links").fetchall()


def set_link(db: Db, member: int, peer: bytes, linked: bool) -> None:
    db.execute("DELETE FROM waiting_links WHERE member = ? AND peer = ?", (member, peer))
    if linked:
        db.execute("INSERT INTO waiting_links VALUES (?, ?)", (member, peer))


def open_tasks(db: Db, member: int) -> list[tuple[str, float]]:
    """Each one's id and last change."""
    query = "SELECT id, updated FROM tasks WHERE member = ? AND open = 1"
    return db.execute(query, (member,)).fetchall()


def written(db: Db, seq: int) -> float:
    [(time,)] = db.execute("SELECT coalesce(max(written), 0) FROM events WHERE seq = ?", (seq,))
    return float(time)

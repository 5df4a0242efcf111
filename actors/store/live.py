"""What the live screen lists, across all of a gossip's local members."""

from gossip.actors.store import events
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.protocol.work.tasks import KIND

_OURS = "member IN (SELECT id FROM members WHERE gossip = ?1 AND present)"


def task_count(db: Db, gossip: int) -> int:
    query = f"SELECT count(DISTINCT id) FROM tasks WHERE {_OURS}"
    return int(db.execute(query, (gossip,)).fetchone()[0])


def tasks(db: Db, gossip: int, limit: int) -> list[tuple[int, str, float]]:
    """Each one's member, id and last change. Open ones come first."""
    query = f"SELECT member, id, updated FROM tasks WHERE {_OURS} ORDER BY open DESC, 3 DESC"
    return db.execute(f"{query} LIMIT ?2", (gossip, limit)).fetchall()


def runs(db: Db, gossip: int, limit: int) -> list[tuple[int, str]]:
    """Each one's member and id. Open ones come first."""
    query = f"SELECT member, id FROM runs WHERE {_OURS} ORDER BY open DESC, rowid DESC LIMIT ?2"
    return db.execute(query, (gossip, limit)).fetchall()


def messages(db: Db, gossip: int, after: int, limit: int) -> list[Event]:
    """The latest first, without the legs of tasks."""
    clause = "seq > ? AND +e.gossip = ? AND kind != ? ORDER BY seq DESC LIMIT ?"
    return list(events.select(db, clause, (after, gossip, KIND, limit)))

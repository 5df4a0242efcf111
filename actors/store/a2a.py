"""Tasks as A2A asks for them: by the page, and with their legs."""

from gossip.actors.store import events
from gossip.actors.store import tasks as records
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.actors.store.tasks import TaskRow
from gossip.protocol.work.tasks import KIND, Task

MAX_LEGS = 1000  # read at once

type Place = tuple[float, str]  # when a task last changed, and its id


def record(db: Db, member: int, id: str) -> TaskRow | None:
    return next((row for row in records.find(db, member, id) if row.task.id == id), None)


def legs(db: Db, gossip: int, me: bytes, task: Task, after: int | None = None) -> list[Event]:
    """What the two parties said in a task, oldest first: the latest, or those after an event."""
    clause = (
        f"e.task = ?1 AND e.task != '' AND +e.gossip = ?2 AND kind = '{KIND}' AND seq > ?5"
        " AND (e.author, e.recipient) IN (VALUES (?3, ?4), (?4, ?3))"
        f" ORDER BY seq {'DESC' if after is None else 'ASC'} LIMIT {MAX_LEGS}"
    )
    found = events.select(db, clause, (task.id, gossip, me, task.peer, after or 0))
    return sorted(found, key=lambda event: event.seq)


def places(db: Db, member: int, peer: bytes | None, since: float) -> list[Place]:
    """Of the tasks with one peer or with any, latest first."""
    return db.execute(
        "SELECT updated, id FROM tasks WHERE member = ? AND peer = coalesce(?, peer)"
        " AND updated >= ? ORDER BY updated DESC, id DESC",
        (member, peer, since),
    ).fetchall()

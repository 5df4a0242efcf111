"""Looking up a member's open tasks, and the legs of one."""

from collections.abc import Container

from gossip.actors.store import events
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.protocol.work.tasks import Task


def open_ids(db: Db, member: int) -> list[str]:
    query = "SELECT id FROM tasks WHERE member = ? AND open = 1 ORDER BY created"
    return [id for (id,) in db.execute(query, (member,))]


def ended(db: Db, member: int, ids: set[str]) -> set[str]:
    query = "SELECT id FROM tasks WHERE member = ? AND id = ? AND NOT open"
    return {id for id in ids if db.execute(query, (member, id)).fetchone()}


def open_with(db: Db, member: int, peers: Container[bytes] | None) -> dict[bytes, set[str]]:
    """The ids of the open tasks with each of some peers, or of all."""
    found: dict[bytes, set[str]] = {}
    for peer, id in db.execute(
        "SELECT peer, id FROM tasks WHERE member = ? AND open = 1", (member,)
    ):
        if peers is None or peer in peers:
            found.setdefault(peer, set()).add(id)
    return found


def of(db: Db, gossip: int, key: bytes, task: Task) -> list[Event]:
    """Oldest first. Anyone can use a task's id, so only what its two parties exchanged counts."""
    clause = (
        "e.task = ?1 AND e.task != '' AND +e.gossip = ?2 AND e.log IS NOT NULL"
        " AND +e.author IN (?3, ?4) AND +e.recipient IN (?3, ?4) ORDER BY seq"
    )
    return list(events.select(db, clause, (task.id, gossip, key, task.peer)))

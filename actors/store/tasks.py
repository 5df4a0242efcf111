"""Each member's record of the tasks that it is party to."""

from attrs import frozen

from gossip.actors.store.database import Db
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.work.tasks import Task

_SELECT = """
    SELECT t.sealed, coalesce(r.name, ''), created, updated
    FROM tasks t JOIN members m ON m.id = t.member
    LEFT JOIN roster r ON r.gossip = m.gossip AND r.key = t.peer
"""


@frozen
class TaskRow:
    task: Task
    peer_name: str
    created: float
    updated: float


def save(db: Db, member: int, tasks: list[Task], now: float) -> None:
    db.executemany(
        "INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6)"
        " ON CONFLICT DO UPDATE SET open = ?4, updated = ?5, sealed = ?6",
        [(member, t.id, t.peer, not t.phase.final, now, db.seal_hot(t)) for t in tasks],
    )


def load(db: Db, member: int, ids: set[str]) -> dict[str, Task]:
    query = "SELECT sealed FROM tasks WHERE member = ? AND id = ?"
    found = (_open(db, sealed) for id in ids for (sealed,) in db.execute(query, (member, id)))
    return {task.id: task for task in found if task}


def find(db: Db, member: int, prefix: str) -> list[TaskRow]:
    """Up to two tasks whose id starts so: enough to tell whether that is ambiguous."""
    return _rows(db, "member = ? AND t.id >= ? AND t.id < ? LIMIT 2", member, prefix, prefix + "g")


def with_unread_legs(db: Db, member: int, id: str) -> tuple[TaskRow, list[int]]:
    found = _rows(db, "member = ? AND t.id = ?", member, id)
    if not found:
        raise Refusal(f"task {id} has expired")
    legs = db.execute(
        "SELECT seq FROM events CROSS JOIN unread ON member = ? AND event = seq"
        " WHERE task = ? AND task != '' AND NOT held",
        (member, id),
    )
    return found[0], [seq for (seq,) in legs]


def recent(db: Db, member: int, limit: int) -> tuple[list[TaskRow], int]:
    """Open tasks first, then the latest; and how many there are in all."""
    [(count,)] = db.execute("SELECT count(*) FROM tasks WHERE member = ?", (member,))
    return _rows(db, "member = ? ORDER BY open DESC, updated DESC LIMIT ?", member, limit), count


def count_open(db: Db, member: int, peer: bytes) -> int:
    query = "SELECT count(*) FROM tasks WHERE member = ? AND open = 1 AND peer = ?"
    count: int = db.execute(query, (member, peer)).fetchone()[0]
    return count


def _rows(db: Db, clause: str, *values: object) -> list[TaskRow]:
    rows = db.execute(f"{_SELECT} WHERE {clause}", values)
    return [TaskRow(task, *rest) for sealed, *rest in rows if (task := _open(db, sealed))]


def _open(db: Db, sealed: bytes) -> Task | None:
    """A damaged record is as good as forgotten, and must not block the other tasks."""
    try:
        return db.open(Task, sealed)
    except Malformed:
        return None

"""The journal of runs: what each is for, and every step of it."""

from collections.abc import Iterable

from gossip.actors.store.database import Db
lazy from gossip.protocol.work.record import RunRecord
lazy from gossip.protocol.work.step import Step

KEPT = 200  # ended runs, for each member


def save(db: Db, member: int, record: RunRecord, is_open: bool, steps: Iterable[Step]) -> None:
    db.execute(
        "INSERT INTO runs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET open = ?3, sealed = ?4",
        (record.id, member, is_open, db.seal(record)),
    )
    db.executemany(
        "INSERT INTO steps VALUES (?1, ?2, ?3, ?4)"
        " ON CONFLICT DO UPDATE SET state = ?3, sealed = ?4",
        [(record.id, step.id, step.state.value, db.seal(step)) for step in steps],
    )


def find(db: Db, member: int, prefix: str = "", limit: int = -1) -> list[RunRecord]:
    """Open runs first, then the latest."""
    rows = db.execute(
        "SELECT sealed FROM runs WHERE member = ? AND id >= ? AND id < ?"
        " ORDER BY open DESC, rowid DESC LIMIT ?",
        (member, prefix, prefix + "g", limit),
    )
    return [db.open(RunRecord, sealed) for (sealed,) in rows]


def open_ids(db: Db, member: int) -> list[str]:
    return [id for (id,) in db.execute("SELECT id FROM runs WHERE member = ? AND open", (member,))]


def steps(db: Db, run: str, limit: int = -1) -> list[Step]:
    rows = db.execute("SELECT sealed FROM steps WHERE run = ? ORDER BY rowid LIMIT ?", (run, limit))
    return [db.open(Step, sealed) for (sealed,) in rows]


def counts(db: Db, run: str) -> dict[str, int]:
    return dict(db.execute("SELECT state, count(*) FROM steps WHERE run = ? GROUP BY 1", (run,)))


def forget_spawned(db: Db, name: str) -> None:
    """Erase a temporary worker's identity from every table, unless it is in a gossip."""
    rows = db.execute(
        "SELECT m.id, present, key FROM members m JOIN identities i ON i.id = identity"
        " WHERE name = ?",
        (name,),
    ).fetchall()
    if any(present for _, present, _ in rows):
        return
    columns = db.execute(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND c.name IN ('member', 'identity')"
    ).fetchall()
    for member, _, key in rows:
        db.execute("DELETE FROM members WHERE id = ?", (member,))
        for table, column in columns:
            mine = member if column == "member" else key
            db.execute(f"DELETE FROM {table} WHERE {column} = ?", (mine,))
    db.execute("DELETE FROM identities WHERE name = ?", (name,))


def forget_old(db: Db, member: int) -> None:
    query = (
        "SELECT id FROM runs WHERE member = ? AND NOT open ORDER BY rowid DESC LIMIT -1 OFFSET ?"
    )
    old = db.execute(query, (member, KEPT)).fetchall()
    db.executemany("DELETE FROM steps WHERE run = ?", old)
    db.executemany("DELETE FROM runs WHERE id = ?", old)

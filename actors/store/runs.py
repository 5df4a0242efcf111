"""The journal of runs: what each is for, and every step of it."""

from collections.abc import Iterable
from enum import Enum

from attrs import define, field, frozen

from gossip.actors.store.database import Db
from gossip.protocol.a2a import Part
from gossip.protocol.plan_scheduler import Step

KEPT = 200  # ended runs, for each member


class Purpose(Enum):
    PLAN = "plan"
    REVIEW = "review"
    ASK = "ask"


@frozen
class Hire:
    """A temporary worker."""

    name: str
    fingerprint: str
    spec: str  # HARNESS[:MODEL]


@define
class Branch:
    """A git run's branch. The supervisor only keeps these facts; its commands run git."""

    repository: str
    start: str
    tip: str
    seen: str = ""  # the tip when the owner last looked, which is where it ran any check
    bundled: str = ""  # the commit that the bundles reach
    bundles: tuple[str, ...] = ()  # blobs: the start, then what has been added to it


@define
class Head:
    """All of a run but its steps."""

    id: str
    purpose: Purpose
    goal: str
    created: float
    source: str = ""  # the plan's file, to name in advice
    subject: tuple[Part, ...] = ()  # what a review or a question is about
    pool: list[str] = field(factory=list)  # fingerprints
    recruits: bool = False  # whether each member that can work unattended joins the pool
    crew: list[Hire] = field(factory=list)
    write: bool = False  # whether the crew may
    refusals: dict[str, str] = field(factory=dict)
    branch: Branch | None = None
    canceled: bool = False
    unseen: bool = False  # something has fallen due since the owner last looked
    notice: int = 0  # the event that says so


def save(db: Db, member: int, head: Head, is_open: bool, steps: Iterable[Step]) -> None:
    db.execute(
        "INSERT INTO runs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET open = ?3, sealed = ?4",
        (head.id, member, is_open, db.seal(head)),
    )
    db.executemany(
        "INSERT INTO steps VALUES (?1, ?2, ?3, ?4)"
        " ON CONFLICT DO UPDATE SET state = ?3, sealed = ?4",
        [(head.id, step.id, step.state.value, db.seal(step)) for step in steps],
    )


def heads(db: Db, member: int, prefix: str = "", limit: int = -1) -> list[Head]:
    """Open runs first, then the latest."""
    rows = db.execute(
        "SELECT sealed FROM runs WHERE member = ? AND id >= ? AND id < ?"
        " ORDER BY open DESC, rowid DESC LIMIT ?",
        (member, prefix, prefix + "g", limit),
    )
    return [db.open(Head, sealed) for (sealed,) in rows]


def open_ids(db: Db, member: int) -> list[str]:
    return [id for (id,) in db.execute("SELECT id FROM runs WHERE member = ? AND open", (member,))]


def steps(db: Db, run: str, limit: int = -1) -> list[Step]:
    rows = db.execute("SELECT sealed FROM steps WHERE run = ? ORDER BY rowid LIMIT ?", (run, limit))
    return [db.open(Step, sealed) for (sealed,) in rows]


def counts(db: Db, run: str) -> dict[str, int]:
    return dict(db.execute("SELECT state, count(*) FROM steps WHERE run = ? GROUP BY 1", (run,)))


def forget_hire(db: Db, name: str) -> None:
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

"""Which harness sessions have had which identities."""

import itertools
from collections.abc import Iterable

from attrs import frozen

from gossip.actors.store.database import Db
from gossip.protocol.keys.identity import MAX_NAME, name_from

_DRIFT = 2.0  # systems give the time of their boot in whole seconds
_REMEMBERED = 1000  # ended sessions, which may yet be resumed


@frozen
class Host:
    """The process that a session runs in."""

    pid: int
    born: float  # pids are reused. In seconds since boot, which no step of the clock changes.

    def is_(self, other: Host | None) -> bool:
        return bool(other and self.pid == other.pid and abs(self.born - other.born) < _DRIFT)


@frozen
class Session:
    harness: str
    id: str
    name: str
    folder: str
    host: Host | None = None
    model: str = ""
    wake: str = ""
    hooked: bool = False  # until then, its folder and its host are a command's guesses


def hold(db: Db, session: Session, ended: Iterable[Session]) -> None:
    end(db, ended)
    host = (session.host.pid, session.host.born) if session.host else (0, 0)
    db.execute(
        "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 1, NULL)",
        (session.harness, session.id, session.name, session.folder, *host, session.model,
         session.wake, session.hooked),
    )  # fmt: skip
    db.execute(
        "DELETE FROM sessions WHERE turn IN"
        " (SELECT turn FROM sessions WHERE NOT live ORDER BY turn DESC LIMIT -1 OFFSET ?)",
        (_REMEMBERED,),
    )


def end(db: Db, sessions: Iterable[Session]) -> None:
    keys = [(session.harness, session.id) for session in sessions]
    db.executemany("UPDATE sessions SET live = 0 WHERE harness = ? AND id = ?", keys)


def live(db: Db) -> list[Session]:
    return _select(db, "live")


def related(db: Db, harness: str, id: str, folder: str, host: Host | None) -> list[Session]:
    """Those that a session may follow on from, latest first."""
    clause = """
        harness = ? AND (id = ? OR pid = ? OR folder = ? AND name IN
            (SELECT name FROM identities i JOIN members ON identity = i.id WHERE present))
    """
    return _select(db, clause, harness, id, host.pid if host else -1, folder)


def fresh_name(db: Db, harness: str, folder: str) -> str:
    stem = name_from(f"{harness}-{folder.rpartition('/')[2]}"[: MAX_NAME - 5], harness)
    used = "SELECT 1 FROM identities WHERE name = ?1 UNION SELECT 1 FROM sessions WHERE name = ?1"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not db.execute(used, (name,)).fetchone())


def paused(db: Db) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM paused")}


def set_paused(db: Db, names: set[str]) -> None:
    db.execute("DELETE FROM paused")
    db.executemany("INSERT INTO paused VALUES (?)", [(name,) for name in names])


def _select(db: Db, clause: str, *values: object) -> list[Session]:
    rows = db.execute(
        "SELECT harness, id, name, folder, pid, born, model, wake, hooked FROM sessions"
        f" WHERE {clause} ORDER BY turn DESC",
        values,
    )
    return [
        Session(
            harness, id, name, folder, Host(pid, born) if pid else None, model, wake, bool(hooked)
        )
        for harness, id, name, folder, pid, born, model, wake, hooked in rows
    ]

"""Each identity's activity log, and how far history has been folded into it."""

from enum import Enum

from attrs import frozen

from gossip.actors.store import events
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event

MAX_TURNS = 50_000
_PAGE = 100


class Mode(Enum):
    COLLECT = "on collect"  # the default: history is read when asked, and nothing runs till then
    ON = "on"
    HARNESS = "on with harness"
    OFF = "off"


@frozen
class Turn:
    role: str
    content: str


def state(db: Db, identity: bytes) -> tuple[Mode, int]:
    query = "SELECT mode, through FROM brains WHERE identity = ?"
    mode, through = db.execute(query, (identity,)).fetchone() or (Mode.COLLECT.value, 0)
    return Mode(mode), through


def switch(db: Db, identity: bytes, mode: Mode) -> None:
    """What happened while it was off is passed over for good."""
    old, through = state(db, identity)
    through = events.last_seq(db) if old is Mode.OFF else through
    db.execute("REPLACE INTO brains VALUES (?, ?, ?)", (identity, mode.value, through))


def logging(db: Db) -> list[bytes]:
    query = "SELECT identity FROM brains WHERE mode IN (?, ?)"
    return [key for (key,) in db.execute(query, (Mode.ON.value, Mode.HARNESS.value))]


def unfolded(db: Db, identity: bytes, until: int) -> list[tuple[int, Event]]:
    """The next page of what an identity said or was told, each event with its gossip."""
    mode, through = state(db, identity)
    rows = db.execute(
        "SELECT seq, e.gossip FROM events e CROSS JOIN members m ON m.gossip = e.gossip"
        " CROSS JOIN identities i ON i.id = m.identity"
        " WHERE seq > ?2 AND seq <= ?3 AND i.key = ?1 AND kind IN ('msg', 'broadcast', 'task')"
        " AND log IS NOT NULL AND (?1 IN (author, recipient)"
        "  OR (recipient = x'' AND present AND written >= joined)) ORDER BY seq LIMIT ?4",
        (identity, through, until, 0 if mode is Mode.OFF else _PAGE),
    ).fetchall()
    return [(gossip, next(events.select(db, "seq = ?", (seq,)))) for seq, gossip in rows]


def add(db: Db, identity: bytes, turns: list[tuple[str, Turn]], through: int = 0) -> None:
    """Each turn comes with its conversation. Past the limit, the oldest go."""
    mode, old = state(db, identity)
    db.execute("REPLACE INTO brains VALUES (?, ?, ?)", (identity, mode.value, max(old, through)))
    rows = [(identity, conversation, db.seal(turn)) for conversation, turn in turns]
    db.executemany("INSERT INTO turns VALUES (NULL, ?, ?, ?)", rows)
    db.execute(
        "DELETE FROM turns WHERE identity = ?1 AND id <="
        " (SELECT id FROM turns WHERE identity = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
        (identity, MAX_TURNS),
    )


def clear(db: Db, identity: bytes) -> None:
    db.execute("DELETE FROM turns WHERE identity = ?", (identity,))
    add(db, identity, [], events.last_seq(db))


def count(db: Db, identity: bytes) -> int:
    query = "SELECT count(*) FROM turns WHERE identity = ?"
    found: int = db.execute(query, (identity,)).fetchone()[0]
    return found


def conversations(db: Db, identity: bytes) -> list[str]:
    query = "SELECT conversation FROM turns WHERE identity = ? GROUP BY 1 ORDER BY min(id)"
    return [conversation for (conversation,) in db.execute(query, (identity,))]


def turns(db: Db, identity: bytes, conversation: str, after: int) -> list[tuple[int, Turn]]:
    """A page of one conversation."""
    rows = db.execute(
        "SELECT id, sealed FROM turns WHERE identity = ? AND conversation = ? AND id > ?"
        " ORDER BY id LIMIT ?",
        (identity, conversation, after, _PAGE),
    )
    return [(id, db.open(Turn, sealed)) for id, sealed in rows]

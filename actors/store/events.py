"""Events: the entries that local members may see, and which of them are unread."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import batched

from attrs import define

from gossip.actors.store.database import Db
from gossip.actors.store.logs import Arrival
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.errors import Malformed
from gossip.protocol.logs.entries import Entry
from gossip.protocol.logs.log import Position

_SELECT = """
    SELECT seq, e.id, kind, e.author, coalesce(a.name, ''), e.recipient, coalesce(r.name, ''),
           e.written, e.log, e.epoch, e.number, e.sealed
    FROM {source}
    LEFT JOIN roster a ON a.gossip = e.gossip AND a.key = e.author
    LEFT JOIN roster r ON r.gossip = e.gossip AND r.key = e.recipient
"""
_ALL = _SELECT.format(source="events e")
_BY_ID = _SELECT.format(source="events e INDEXED BY events_by_id")
_UNREAD = _SELECT.format(source="unread u CROSS JOIN events e ON seq = u.event")
_UNREAD_OF_TASK = _SELECT.format(source="events e CROSS JOIN unread u ON u.event = seq")
# What one member may see: all that was said to everyone, and its own side of the rest.
VISIBLE = "e.gossip = ? AND (e.recipient = x'' OR ? IN (e.author, e.recipient))"
LAST = 2**62
BLOCK = 2048  # events to a row of `unread_counts`, as in its triggers
_DAMAGED = Part("this message is damaged on the disk here; ask its sender to send it again")
_ROWS_AT_ONCE = 32  # a statement that fires a trigger first copies each page that it will change
_CHOSEN = "(SELECT value FROM json_each(?))"


@define
class Event:
    seq: int
    id: str
    kind: str
    author: bytes
    author_name: str
    recipient: bytes
    recipient_name: str
    written: float
    log: int | None
    epoch: int
    number: int
    entry: Entry

    @property
    def position(self) -> Position:
        return Position(self.epoch, self.number)


def select(db: Db, clause: str, values: Sequence[object], query: str = _ALL) -> Iterator[Event]:
    """Events that match an SQL clause, in which the table is `e`."""
    for *columns, sealed in db.execute(f"{query} WHERE {clause}", values):
        try:
            entry = db.open(Entry, sealed)
        except Malformed:
            entry, columns[2] = Entry("gap", Message(columns[1], Role.AGENT, [_DAMAGED])), "gap"
        yield Event(*columns, entry)  # type: ignore[call-arg]


def add(
    db: Db,
    arrival: Arrival,
    log_row: int,
    rows: list[tuple[str, str, str, int, bytes]],
    readers: list[int],
    held: Collection[str],
) -> None:
    """Each row is an id, a kind, a task id, a number and a sealed entry."""
    log = arrival.header.log
    shared = (
        arrival.gossip,
        log.author,
        log.recipient,
        arrival.written,
        log_row,
        arrival.header.epoch,
    )
    for some in batched(rows, _ROWS_AT_ONCE, strict=False):
        db.execute(
            "INSERT INTO events (gossip, author, recipient, written, log, epoch,"
            " id, kind, task, number, sealed) SELECT ?, ?, ?, ?, ?, ?, *"
            f" FROM (VALUES {', '.join(['(?, ?, ?, ?, ?)'] * len(some))})",
            sum(some, shared),
        )
    _mark_unread(db, len(rows), readers, held)


def notify(
    db: Db,
    gossip: int,
    kind: str,
    author: bytes,
    recipient: bytes,
    text: str,
    now: float,
    readers: list[int],
    data: object = None,
) -> None:
    """File a notice that this node wrote about `author`, such as a gap or an arrival."""
    if readers:
        id = os.urandom(8).hex()
        entry = Entry(kind, Message(id, Role.AGENT, [Part(text), *[Part(data=data)] * bool(data)]))
        add_local(db, gossip, id, entry, author, recipient, now, readers)


def add_local(
    db: Db, gossip: int, id: str, entry: Entry, author: bytes, recipient: bytes, now: float,
    readers: list[int],
) -> None:  # fmt: skip
    """File an entry that is in no log."""
    db.execute(
        "INSERT INTO events (id, gossip, kind, author, recipient, task, written, sealed)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (id, gossip, entry.kind, author, recipient, entry.task_id, now, db.seal(entry)),
    )
    _mark_unread(db, 1, readers, ())


def _mark_unread(db: Db, newest: int, readers: list[int], held: Collection[str]) -> None:
    db.executemany(
        "INSERT INTO unread SELECT ?, seq, instr(?, ' ' || kind || ' ') > 0, coalesce(log, 0)"
        " FROM events WHERE seq > (SELECT max(seq) FROM events) - ?",
        [(reader, f" {' '.join(held)} ", newest) for reader in readers],
    )


def first_held(db: Db, member: int) -> int:
    query = "SELECT min(event) FROM unread INDEXED BY unread_held WHERE member = ? AND held"
    return db.execute(query, (member,)).fetchone()[0] or LAST


def unread(db: Db, member: int, task: str | None = None) -> Iterator[Event]:
    """Oldest first."""
    clause, values = "member = ? AND event < ?", (member, first_held(db, member))
    if task:
        clause += " AND e.task = ? AND e.task != '' ORDER BY seq"
        return select(db, clause, (*values, task), _UNREAD_OF_TASK)
    return select(db, f"{clause} ORDER BY event", values, _UNREAD)


def count_unread(db: Db, member: int) -> int:
    return count_unread_within(db, member, 0, first_held(db, member))


def count_unread_within(db: Db, member: int, first: int, end: int) -> int:
    """Whole blocks have running counts, so only the two ends of the span are walked."""
    low = min(first + -first % BLOCK, end)
    high = max(end - end % BLOCK, low)
    walked = "SELECT count(*) FROM unread WHERE member = ?1 AND event >="
    [(count,)] = db.execute(
        f"SELECT ({walked} ?2 AND event < ?3) + ({walked} ?4 AND event < ?5) + total(count)"
        f" FROM unread_counts WHERE member = ?1 AND block >= ?3 / {BLOCK} AND block < ?4 / {BLOCK}",
        (member, first, low, high, end),
    )
    return int(count)


def read_through(db: Db, member: int, log: int) -> Position | None:
    """The position before the first event of a log that a member has not read, if there is one."""
    row = db.execute(
        "SELECT epoch, number - 1 FROM unread u CROSS JOIN events ON seq = event"
        f" WHERE member = ?1 AND u.log = ?2 AND event >= {BLOCK} *"
        " (SELECT min(block) FROM unread_counts WHERE member = ?1 AND log = ?2)"
        " ORDER BY event LIMIT 1",
        (member, log),
    ).fetchone()
    return Position(*row) if row else None


def mark_read(db: Db, member: int, seqs: Iterable[int]) -> list[bytes]:
    """Returns the authors, who are owed receipts."""
    listed = json.dumps(list(seqs))
    db.execute(f"DELETE FROM unread WHERE member = ? AND event IN {_CHOSEN}", (member, listed))
    return _authors(db, listed)


def mark_unread(db: Db, member: int, seqs: list[int]) -> list[bytes]:
    """Undoes `mark_read`."""
    listed = json.dumps(seqs)
    rows = f"SELECT ?, seq, 0, coalesce(log, 0) FROM events WHERE seq IN {_CHOSEN}"
    db.execute(f"INSERT OR IGNORE INTO unread {rows}", (member, listed))
    db.execute("DELETE FROM tallies WHERE member = ?", (member,))
    return _authors(db, listed)


def _authors(db: Db, listed: str) -> list[bytes]:
    authors = f"SELECT DISTINCT author FROM events WHERE log IS NOT NULL AND seq IN {_CHOSEN}"
    return [author for (author,) in db.execute(authors, (listed,))]


def held(db: Db, member: int, kind: str, limit: int) -> list[Event]:
    query = _SELECT.format(
        source="unread u INDEXED BY unread_held CROSS JOIN events e ON seq = event"
    )
    clause = "member = ? AND held AND kind = ? ORDER BY event LIMIT ?"
    return list(select(db, clause, (member, kind, limit), query))


def release(db: Db, member: int, shown: list[int], unshown: list[int]) -> None:
    """Settle held events: into the inbox, or into history alone."""
    where = "WHERE member = ? AND event = ?"
    db.executemany(f"UPDATE unread SET held = 0 {where}", [(member, seq) for seq in shown])
    db.executemany(f"DELETE FROM unread {where}", [(member, seq) for seq in unshown])


def history(db: Db, gossip: int, key: bytes, before: int | None, limit: int) -> list[Event]:
    """Newest first."""
    clause = f"{VISIBLE} AND seq < ? ORDER BY seq DESC LIMIT ?"
    return list(select(db, clause, (gossip, key, before or LAST, limit)))


def count_history(db: Db, gossip: int, key: bytes, before: int | None) -> int:
    """The running count, less the events that the reader has paged back over."""
    [(count,)] = db.execute(
        f"SELECT total(count) - (SELECT count(*) FROM events e WHERE {VISIBLE} AND seq >= ?)"
        f" FROM event_counts e WHERE {VISIBLE}",
        (gossip, key, before or LAST, gossip, key),
    )
    return int(count)


def find(db: Db, gossip: int, key: bytes, prefix: str) -> list[Event]:
    """Up to two events whose id starts so: enough to tell whether that is ambiguous."""
    clause = f"e.id >= ? AND e.id < ? AND {VISIBLE} LIMIT 2"
    return list(select(db, clause, (prefix, prefix + "g", gossip, key), _BY_ID))


def last_seq(db: Db) -> int:
    return db.execute("SELECT max(seq) FROM events").fetchone()[0] or 0

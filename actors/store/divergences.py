"""Logs that have had two writers, and which of our entries must then be sent again."""

from contextlib import suppress

from attrs import evolve

from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.errors import Malformed
from gossip.protocol.logs.divergence import Divergence
from gossip.protocol.logs.entries import MAX_ENTRY, Entry
from gossip.protocol.logs.log import MAX_ENTRIES, START, Log, LogId, Position, Span

_PAGE = 2 << 20  # bytes sent again in one transaction


def of(db: Db, log: int) -> Divergence:
    row = db.execute("SELECT record FROM divergences WHERE log = ?", (log,)).fetchone()
    return codec.decode(Divergence, row[0]) if row else Divergence()


def save(db: Db, log: int, record: Divergence) -> None:
    values = log, record.is_due, codec.encode(record)
    db.execute("REPLACE INTO divergences VALUES (?, ?, ?)", values)


def claim(db: Db, log: LogId, position: Position) -> None:
    for (row,) in db.execute("SELECT id FROM logs WHERE log_id = ?", (log,)).fetchall():
        save(db, row, of(db, row).claim(position))


def settle(db: Db, log: int, claimed: Position) -> None:
    save(db, log, of(db, log).settle(claimed))


def any_due(db: Db, gossip: int) -> bool:
    query = "SELECT 1 FROM divergences CROSS JOIN logs ON id = log WHERE due AND gossip = ?"
    return db.execute(query, (gossip,)).fetchone() is not None


def every(db: Db, gossip: int) -> list[tuple[int, LogId, Divergence]]:
    query = "SELECT id, log_id FROM divergences CROSS JOIN logs ON id = log WHERE gossip = ?"
    return [(row, id, of(db, row)) for row, id in db.execute(query, (gossip,)).fetchall()]


def confirmed(db: Db, gossip: int, row: int, log: Log) -> Position:
    """How far every addressee is known to have our own branch of a log."""
    rows = db.execute(
        "SELECT ifnull(stored_epoch, 0), ifnull(stored_number, 0) FROM roster"
        " LEFT JOIN receipts ON log = ? AND reader = key"
        " WHERE gossip = ? AND present AND key != ? AND ? IN (key, x'')",
        (row, gossip, log.author, log.recipient),
    )
    return min(map(Position._make, rows), default=START)


def unconfirmed(db: Db, row: int, after: Position, seq: int, last: int) -> tuple[list[Entry], int]:
    """A page of entries to send again, from the events that follow `seq`, and where it ends."""
    entries: list[Entry] = []
    size = 0
    for event, id, epoch, number, sealed in db.execute(
        "SELECT seq, id, epoch, number, sealed FROM events WHERE seq > ? AND seq <= ?"
        " AND log = ? AND (epoch, number) > (?, ?) ORDER BY seq",
        (seq, last, row, *after),
    ):
        seq = event
        with suppress(Malformed):
            entries.append(_to_repeat(db, id, Position(epoch, number), sealed))
        if (size := size + len(sealed)) > _PAGE or len(entries) == MAX_ENTRIES:
            break
    return entries, seq


def _to_repeat(db: Db, id: str, at: Position, sealed: bytes) -> Entry:
    """It names its first position, if it has room to."""
    entry, index = db.open(Entry, sealed), int(id[-3:], 16)
    again = evolve(entry, first=entry.first or (at.epoch, at.number - index - 1, index))
    return again if len(codec.encode(again)) <= MAX_ENTRY else entry


def can_repeat(db: Db, row: int, span: Span, reported: list[Span]) -> bool:
    """Whether a stretch has an entry that was neither sent again nor reported as missed.

    One that cannot name its first position does not count, or it would be sent for ever.
    """
    within = "(epoch, number) > (?2, ?3) AND (epoch, number) <= (?4, ?5)"
    batches = f"FROM batches WHERE log = ?1 AND {within}"
    for id, *at, sealed in db.execute(
        f"SELECT id, epoch, number, sealed FROM events WHERE +log = ?1 AND {within} AND seq"
        f" BETWEEN (SELECT min(first_event) {batches}) AND (SELECT max(last_event) {batches})",
        (row, *span.after, *span.last),
    ).fetchall():
        with suppress(Malformed):
            is_reported = any(each.holds(Position(*at)) for each in reported)
            if not is_reported and _to_repeat(db, id, Position(*at), sealed).first:
                return True
    return False


def filed_before(db: Db, row: int, id: str, entry: Entry) -> int | None:
    """The event that an entry which is sent again already has here."""
    query = "SELECT seq, sealed FROM events WHERE id = ? AND +log = ?"
    for seq, sealed in db.execute(query, (id, row)).fetchall():
        try:
            if evolve(db.open(Entry, sealed), first=entry.first) == entry:
                return int(seq)
        except Malformed:
            continue
    return None


def move(db: Db, row: int, seq: int, position: Position, batch: Position, entry: Entry) -> None:
    """Receipts will speak of our entry's new position, and it expires with its new batch."""
    query = "UPDATE events SET epoch = ?, number = ?, sealed = ? WHERE seq = ?"
    db.execute(query, (*position, db.seal(entry), seq))
    db.execute(
        "UPDATE batches SET first_event = min(first_event, ?)"
        " WHERE (log, epoch, number) = (?, ?, ?)",
        (seq, row, *batch),
    )

"""Our side of depots: what we owe them, what they keep of ours, and how far we have collected."""

from collections.abc import Iterator

from attrs import frozen

from gossip.actors.store import logs
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.protocol import codec
from gossip.protocol.logs.blob import Blob
from gossip.protocol.logs.depot import MAX_BODY
from gossip.protocol.logs.entries import Entry
from gossip.protocol.logs.envelopes import fits_a_depot
from gossip.protocol.logs.exchange import Carried, Read
from gossip.protocol.logs.log import START, Header, Log, Position


@frozen
class Owed:
    """One of this node's logs, which somebody on another node may lack beyond `after`."""

    row: int
    log: Log
    after: Position
    head: Position
    node: bytes  # the recipient's, if it has one
    sealing_key: bytes


@frozen
class Run:
    """As many batches as fit one envelope."""

    items: list[Carried]
    after: Position
    last: Position
    prior: int | None = None
    blobs: tuple[Blob, ...] = ()  # those that they name, and that fit


def unreceipted(db: Db, gossip: int, gossip_id: bytes, me: bytes, since: float) -> list[Owed]:
    """Public registers, and logs written to `since` then. Registers come first, then mail."""
    rows = db.execute(
        "SELECT l.id, author, recipient, subject, l.epoch, l.number, ifnull(stored_epoch, 0),"
        " ifnull(stored_number, 0), ifnull(r.node, x''), ifnull(sealing_key, x'') FROM logs l"
        " JOIN batches b ON (b.log, b.epoch, b.number) = (l.id, l.epoch, l.number)"
        " LEFT JOIN roster r ON r.gossip = l.gossip AND r.key = recipient"
        " LEFT JOIN receipts ON receipts.log = l.id AND reader = recipient"
        " WHERE l.gossip = ?1 AND l.node = ?2 AND (recipient = x'' OR present AND r.node != ?2)"
        " AND (b.written > ?3 OR recipient = x'' AND subject != '')"
        " AND (reader IS NULL OR (stored_epoch, stored_number) < (l.epoch, l.number))"
        " ORDER BY iif(recipient = x'', iif(subject = '', 2, 0), 1), l.id",
        (gossip, me, since),
    )
    return [
        Owed(
            row,
            Log(gossip_id, author, me, to, subject),
            Position(*at[2:]),
            Position(*at[:2]),
            node,
            key,
        )
        for row, author, to, subject, *at, node, key in rows
    ]


def reached(db: Db, owed: Owed, depot: bytes, now: float) -> Position:
    """How far the recipient, or else this depot, has the log."""
    row = db.execute(
        "SELECT epoch, number FROM deposits WHERE log = ? AND depot = ? AND expires > ?"
        " ORDER BY epoch DESC, number DESC LIMIT 1",
        (owed.row, depot, now),
    ).fetchone()
    return max(owed.after, Position(*row) if row else START)


def next_run(db: Db, owed: Owed, depot: bytes, now: float) -> Run | None:
    """What to give this depot next, if anything."""
    after = reached(db, owed, depot, now)
    found = logs.read(db, Read(depot, [(owed.log.id, after)], MAX_BODY // 4), now)
    if not found:
        return None
    before = db.execute(
        "SELECT written FROM batches WHERE log = ? AND (epoch, number) <= (?, ?)"
        " ORDER BY epoch DESC, number DESC LIMIT 1",
        (owed.row, *after),
    ).fetchone()
    prior = int((now - before[0]) * 1000) if before else None
    items = [carried for _, _, carried in found]
    blobs = [b for b in _named(db, owed, items, now) if fits_a_depot(b.size, owed.log.recipient)]
    return Run(items, after, found[-1][1], prior, tuple(dict.fromkeys(blobs)))


def _named(db: Db, owed: Owed, items: list[Carried], now: float) -> Iterator[Blob]:
    query = "SELECT 1 FROM blobs JOIN logs USING (gossip) WHERE logs.id = ? AND written >= ?"
    if not db.execute(query, (owed.row, now - items[0].age / 1000 - 1)).fetchone():
        return  # nothing so recent names any, which saves opening every entry
    for item in items:
        header = codec.decode(Header, item.batch.signed)
        ids = owed.log.entry_ids(header.epoch, header.after, header.count)
        query = "SELECT sealed FROM events WHERE id BETWEEN ? AND ? AND +log = ?"
        for (sealed,) in db.execute(query, (ids[0], ids[-1], owed.row)).fetchall():
            yield from _blobs_of(db.open(Entry, sealed))


def _blobs_of(entry: Entry) -> Iterator[Blob]:
    return filter(None, map(Blob.of, entry.parts))


def named_size(db: Db, gossip: int, hash: str) -> int | None:
    """The size of a blob, if an entry that we can read has named it."""
    query = "SELECT size FROM blobs WHERE gossip = ? AND hash = ?"
    row = db.execute(query, (gossip, hash)).fetchone()
    return row[0] if row else None


def record(db: Db, owed: Owed, run: Run, depot: bytes, relay: str, now: float, life: float) -> None:
    db.execute("DELETE FROM deposits WHERE expires <= ?", (now,))
    if owed.log.subject:
        db.execute("DELETE FROM deposits WHERE log = ? AND depot = ?", (owed.row, depot))
    db.execute(
        "REPLACE INTO deposits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (owed.row, depot, *run.last, *run.after, relay, now + life),
    )


def carriers(db: Db, gossip: int, event: Event, now: float) -> list[str]:
    """Who keeps one of our messages whole, with its files: relays' URLs, and members' names."""
    if not all(fits_a_depot(blob.size, event.recipient) for blob in _blobs_of(event.entry)):
        return []
    rows = db.execute(
        "SELECT DISTINCT iif(relay != '', relay, (SELECT min(name) FROM roster"
        "  WHERE gossip = ?1 AND node = depot AND present)) FROM deposits WHERE log = ?2"
        " AND (epoch, number) >= (?3, ?4) AND (after_epoch, after_number) < (?3, ?4)"
        " AND expires > ?5 ORDER BY 1",
        (gossip, event.log, *event.position, now),
    )
    return [carrier for (carrier,) in rows if carrier]


def all_at_a_relay(db: Db, gossip: int, me: bytes) -> bool:
    """Whether a relay has been given the whole of each of this node's public logs."""
    missing = db.execute(
        "SELECT 1 FROM logs l WHERE gossip = ? AND node = ? AND recipient = x'' AND NOT EXISTS"
        " (SELECT 1 FROM deposits d WHERE (d.log, d.epoch, d.number) = (l.id, l.epoch, l.number))",
        (gossip, me),
    )
    return missing.fetchone() is None


def collected(db: Db, gossip: int, depot: bytes, box: bytes) -> int:
    query = "SELECT serial FROM collected WHERE gossip = ? AND depot = ? AND box = ?"
    row = db.execute(query, (gossip, depot, box)).fetchone()
    return int(row[0]) if row else 0


def set_collected(db: Db, gossip: int, depot: bytes, box: bytes, serial: int) -> None:
    db.execute("REPLACE INTO collected VALUES (?, ?, ?, ?)", (gossip, depot, box, serial))


def gave_roster(db: Db, gossip: int, me: bytes) -> bool:
    """Whether we have read a relay's depot, and know of a member on another node."""
    query = "SELECT 1 FROM collected JOIN roster USING (gossip) WHERE gossip = ? AND node != ?"
    return bool(db.execute(query, (gossip, me)).fetchone())

"""Receipts: those that we owe, and those that we have been sent."""

from attrs import evolve, frozen

from gossip.actors.store import divergences, events, holdings, missed, roster, trust
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.actors.store.logs import Arrival
from gossip.protocol import codec
from gossip.protocol.logs.divergence import Divergence
from gossip.protocol.logs.log import START, LogId, Position, Span
from gossip.protocol.logs.receipts import MAX_SPANS, Receipt

# Receipts for broadcasts grow with the square of the roster, so larger gossips send none.
MAX_ROSTER_FOR_BROADCASTS = 16
_MAX_RECEIPTS = 16  # in one register: an author has two logs for each of its machines


@frozen
class Delivery:
    name: str
    fingerprint: str
    status: str


@frozen
class Errand:
    """One of our direct logs, and the node that may not have all of it."""

    log: LogId
    position: Position
    node: bytes
    is_register: bool


def cover_broadcasts(db: Db, gossip: int) -> bool:
    return roster.size(db, gossip) <= MAX_ROSTER_FOR_BROADCASTS


def authors(db: Db, gossip: int) -> list[bytes]:
    query = "SELECT DISTINCT author FROM logs WHERE gossip = ? AND subject = ''"
    return [author for (author,) in db.execute(query, (gossip,))]


def owed(
    db: Db, gossip: int, member: int, key: bytes, author: bytes, broadcasts: bool
) -> list[Receipt]:
    """How far a member has got with each of an author's logs."""
    rows = db.execute(
        "SELECT id, log_id, epoch, number, mark FROM logs WHERE gossip = ? AND author = ?"
        " AND subject = '' AND recipient IN (?, ?) ORDER BY epoch DESC LIMIT ?",
        (gossip, author, key, b"" if broadcasts else key, _MAX_RECEIPTS),
    )
    receipts = []
    for row, log, epoch, number, mark in rows.fetchall():
        read = events.read_through(db, member, row)
        stored, left = Position(epoch, number), divergences.of(db, row).left
        receipt = Receipt(log, stored, START, [], mark, left, holdings.of(db, row))
        if trust.hears(db, key, author):
            receipt = evolve(receipt, read=read or stored, missed=missed.of(db, member, row))
        receipts.append(receipt)
    return receipts


def file_receipts(db: Db, arrival: Arrival) -> None:
    """A receipt for another branch of our log says nothing of our entries, and is not kept."""
    log = arrival.header.log
    for receipt in codec.decode(list[Receipt], arrival.entries[0])[:_MAX_RECEIPTS]:
        found = db.execute(
            "SELECT id, recipient != x'', missed FROM logs"
            " LEFT JOIN receipts ON log = id AND reader = ?1"
            " WHERE log_id = ?2 AND author = ?3 AND recipient IN (x'', ?1) AND subject = ''",
            (log.author, receipt.log, log.recipient),
        ).fetchone()
        if not found:
            continue
        row, is_direct, known = found
        is_held, before = _is_held(db, row, receipt), divergences.of(db, row)
        record = _compare(db, row, before.hear(receipt, is_held, is_direct), receipt, is_direct)
        if record != before:
            divergences.save(db, row, record)
        if is_held and not record.is_due:
            spans = codec.encode(receipt.missed[:MAX_SPANS])
            values = row, log.author, *receipt.stored, *receipt.read, spans
            db.execute("REPLACE INTO receipts VALUES (?, ?, ?, ?, ?, ?, ?)", values)
            if is_direct and receipt.missed and spans != known:
                missed.tell_author(db, arrival, row, receipt.missed[:MAX_SPANS], known)


def _compare(db: Db, log: int, record: Divergence, receipt: Receipt, is_direct: bool) -> Divergence:
    """Note what each of us has passed over. Direct mail that only its reader has needs no more."""
    if not (theirs := receipt.holdings):
        return record
    ours = holdings.of(db, log)
    for span in theirs.passed_over(ours):
        if divergences.can_repeat(db, log, span, receipt.missed[:MAX_SPANS]):
            record = record.doubt(span.after)
    return record if is_direct else record.compare(ours, theirs)


def _is_held(db: Db, log: int, receipt: Receipt) -> bool:
    """Whether we have the batch that a receipt has got to, or had it until it expired."""
    row = db.execute(
        "SELECT epoch, number, signature, cost FROM batches WHERE log = ?"
        " AND (epoch, number) >= (?, ?) ORDER BY epoch, number LIMIT 1",
        (log, *receipt.stored),
    ).fetchone()
    if not row:
        return False
    return bool(row[2].startswith(receipt.mark) if row[:2] == receipt.stored else not row[3])


def deliveries(db: Db, gossip: int, event: Event) -> list[Delivery]:
    """How far one of our messages has got with each addressee: queued, stored, read or dropped."""
    rows = db.execute(
        "SELECT name, fingerprint, (stored_epoch, stored_number) >= (?1, ?2),"
        " (read_epoch, read_number) >= (?1, ?2), missed"
        " FROM roster LEFT JOIN receipts ON log = ?3 AND reader = key WHERE gossip = ?4"
        " AND iif(?5 = x'', present AND key != ?6 AND joined <= ?7, key = ?5) ORDER BY name",
        (*event.position, event.log, gossip, event.recipient, event.author, event.written),
    )
    return [Delivery(name, fingerprint, _status(event, *got)) for name, fingerprint, *got in rows]


def _status(event: Event, stored: bool, read: bool, spans: bytes) -> str:
    if not stored:
        return "queued"
    if any(span.holds(event.position) for span in codec.decode(list[Span], spans)):
        return "dropped"
    return "read" if read else "stored"


def errands(db: Db, gossip: int, node: bytes) -> list[Errand]:
    """Mail is due until its receipt comes. A register gets none, and is due until handed over."""
    rows = db.execute(
        "SELECT log_id, l.epoch, l.number, r.node, subject != ''"
        " FROM logs l JOIN roster r ON r.gossip = l.gossip AND key = recipient"
        " LEFT JOIN receipts ON log = l.id AND reader = key"
        " WHERE l.gossip = ? AND l.node = ? AND present AND (owed OR subject = '')"
        " AND (reader IS NULL OR (stored_epoch, stored_number) < (l.epoch, l.number))",
        (gossip, node),
    )
    return [Errand(log, Position(*at), to, bool(is_register)) for log, *at, to, is_register in rows]


def hand_over(db: Db, handed: list[Errand]) -> None:
    db.executemany(
        "UPDATE logs SET owed = 0 WHERE log_id = ? AND epoch = ? AND number = ?",
        [(errand.log, *errand.position) for errand in handed],
    )


def undelivered(db: Db, gossip: int, node: bytes) -> int:
    """How many of this node's direct logs hold mail that a present member has yet to store."""
    return sum(not errand.is_register for errand in errands(db, gossip, node))

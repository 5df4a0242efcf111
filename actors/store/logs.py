"""Logs as they travel: heads, batches, and the values of registers."""

from collections.abc import Callable

from attrs import evolve, frozen

from gossip.actors.store import divergences
from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.cipher import digest
from gossip.protocol.errors import Malformed
from gossip.protocol.logs.divergence import branches
from gossip.protocol.logs.exchange import Carried, Read
from gossip.protocol.logs.heads import Heads
from gossip.protocol.logs.log import EVERYONE, Batch, Header, Log, LogId, Position
from gossip.protocol.logs.quota import Quota

_EVENT_ROW = 160


@frozen
class Reader:
    """A local member, as far as filing needs to know it."""

    row: int
    key: bytes
    joined: float


@frozen
class Arrival:
    """A batch to be stored, ours or a neighbour's."""

    gossip: int
    header: Header
    batch: Batch
    written: float  # by our clock; never earlier than the truth, as time in transit is not counted
    entries: list[bytes]  # none if we cannot read it
    readers: list[Reader]  # the local members that it is addressed to
    lost: int = 0
    is_ours: bool = False  # its log is this node's, though a copy of this home may have written it
    is_late: bool = False  # it is of a branch that the head has already passed

    @property
    def cost(self) -> int:
        """About what it takes on disk: once as it travels, and once as events."""
        return 2 * self.batch.size + _EVENT_ROW * len(self.entries)


type Filer = Callable[[Db, Arrival], None]


def heads(db: Db, gossip: int, gossip_id: bytes) -> list[tuple[Log, Position]]:
    rows = db.execute(
        "SELECT author, node, recipient, subject, epoch, number FROM logs WHERE gossip = ?",
        (gossip,),
    )
    return [(Log(gossip_id, *row[:4]), Position(*row[4:])) for row in rows]


def load(db: Db, gossip: int, gossip_id: bytes) -> tuple[Heads, Quota]:
    query = "SELECT author, node, recipient, subject, epoch, number, mark, size FROM logs"
    rows = db.execute(f"{query} WHERE gossip = ?", (gossip,))
    found = [(Log(gossip_id, *row[:4]), Position(*row[4:6]), row[6], row[7]) for row in rows]
    return Heads(row[:3] for row in found), Quota((log, size) for log, _, _, size in found)


def append(db: Db, arrival: Arrival) -> int:
    """Keep a batch, move its log's head, and return the log's row."""
    log, last, batch = arrival.header.log, arrival.header.last, arrival.batch
    cost = batch.size if log.subject else arrival.cost
    owed = bool(log.recipient) and not arrival.readers
    query = "SELECT id, size, epoch, number, mark FROM logs WHERE log_id = ?"
    found = db.execute(query, (log.id,)).fetchone()
    if arrival.is_late:
        db.execute("UPDATE logs SET size = size + ? WHERE id = ?", (cost, found[0]))
        if arrival.is_ours:
            divergences.save(db, found[0], divergences.of(db, found[0]).doubt(arrival.header.after))
    elif found:
        if branches(arrival.header, head := Position(*found[2:4]), found[4]):
            record = divergences.of(db, found[0]).leave(head, arrival.header, arrival.is_ours)
            divergences.save(db, found[0], record)
        db.execute(
            "UPDATE logs SET epoch = ?, number = ?, mark = ?, size = ?, owed = ? WHERE id = ?",
            (*last, batch.mark, cost + (0 if log.subject else found[1]), owed, found[0]),
        )
    else:
        [found] = db.execute(
            "INSERT INTO logs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0) RETURNING id",
            (log.id, arrival.gossip, log.author, log.node, log.recipient, log.subject, *last,
             batch.mark, cost, owed),
        )  # fmt: skip
    row: int = found[0]
    if log.subject:
        db.execute("DELETE FROM batches WHERE log = ?", (row,))
    # The events that are filed next are its entries and, at most, one notice of a gap.
    db.execute(
        "INSERT INTO batches SELECT ?, ?, ?, ?, ?, ?, ?, seq + 1, seq + 1 + ?, ? FROM"
        " (SELECT coalesce(max(seq), 0) AS seq FROM sqlite_sequence WHERE name = 'events')",
        (row, *last, arrival.written, batch.signed, batch.signature, cost, len(arrival.entries),
         batch.payload),
    )  # fmt: skip
    return row


def read(db: Db, request: Read, now: float) -> list[tuple[LogId, Position, Carried]]:
    found: list[tuple[LogId, Position, Carried]] = []
    size = 0
    for log, cursor in request.cursors:
        rows = db.execute(
            "SELECT b.epoch, b.number, written, signed, signature, payload"
            " FROM logs JOIN batches b ON b.log = logs.id"
            " WHERE log_id = ? AND (b.epoch, b.number) > (?, ?) ORDER BY b.epoch, b.number",
            (log, *cursor),
        )
        for epoch, number, written, *parts in rows:
            if not (batch := _undamaged(Batch(*parts))):
                continue
            carried = Carried(batch, max(0, int((now - written) * 1000)), cursor)
            cursor = Position(epoch, number)
            found.append((log, cursor, carried))
            size += carried.batch.size
            if size >= request.size:
                rows.close()
                return found
    return found


def _undamaged(batch: Batch) -> Batch | None:
    """A neighbour would close the link on a damaged batch, again and again. This makes it a gap."""
    try:
        header = codec.decode(Header, batch.signed)
    except Malformed:
        return None
    if digest(batch.payload) == header.digest:
        return batch
    return None if header.log.subject else evolve(batch, payload=b"")


def set_register(db: Db, arrival: Arrival) -> None:
    log, sealed = arrival.header.log, db.cipher.seal(arrival.entries[0])
    db.execute(
        "REPLACE INTO registers VALUES (?, ?, ?, ?, ?, ?)",
        (arrival.gossip, log.subject, log.author, log.recipient, arrival.written, sealed),
    )


def register(
    db: Db, gossip: int, subject: str, author: bytes, recipient: bytes = EVERYONE
) -> bytes | None:
    """One register's encoded value."""
    row = db.execute(
        "SELECT sealed FROM registers"
        " WHERE gossip = ? AND subject = ? AND author = ? AND recipient = ?",
        (gossip, subject, author, recipient),
    ).fetchone()
    return db.cipher.open(row[0]) if row else None


def registers[T](db: Db, gossip: int, subject: str, kind: type[T]) -> dict[bytes, T]:
    """Each author's public value for a subject. Those that are not a `kind` are left out."""
    found = {}
    for author, sealed in db.execute(
        "SELECT author, sealed FROM registers WHERE gossip = ? AND subject = ? AND recipient = x''",
        (gossip, subject),
    ):
        try:
            found[author] = codec.decode(kind, db.cipher.open(sealed))
        except Malformed:
            continue
    return found


def registers_by_arrival(db: Db, gossip: int, subject: str) -> list[tuple[bytes, bytes]]:
    """Each author and value, the latest first by how long nodes have held it."""
    query = (
        "SELECT author, sealed FROM registers WHERE gossip = ? AND subject = ? AND recipient = x''"
        " ORDER BY written DESC"
    )
    rows = db.execute(query, (gossip, subject)).fetchall()
    return [(author, db.cipher.open(sealed)) for author, sealed in rows]

"""What a member will never read. Without it, a receipt would pass over that as read."""

from collections.abc import Collection

from gossip.actors.store import events, holdings
from gossip.actors.store.database import Db
from gossip.actors.store.logs import Arrival
from gossip.protocol import codec
from gossip.protocol.logs.log import Position, Span
from gossip.protocol.logs.receipts import joined
from gossip.protocol.text import counted


def of(db: Db, member: int, log: int) -> list[Span]:
    query = "SELECT spans FROM missed WHERE member = ? AND log = ?"
    row = db.execute(query, (member, log)).fetchone()
    return codec.decode(list[Span], row[0]) if row else []


def add(db: Db, member: int, log: int, spans: list[Span]) -> None:
    if spans:
        encoded = codec.encode(joined(of(db, member, log) + spans))
        db.execute("REPLACE INTO missed VALUES (?, ?, ?)", (member, log, encoded))


def add_unfiled(
    db: Db, arrival: Arrival, log: int, filed: Collection[int], told: Collection[int]
) -> None:
    """Of a batch that was just kept, only the numbers `filed` reached the members `told`."""
    header = arrival.header
    head = holdings.last_up_to(db, log, Position(header.epoch, header.last.number - 1))
    skipped = [Span(head, header.after)] if head < header.after else []
    numbers = range(header.after.number + 1, header.last.number + 1)
    unfiled = skipped + [Span.of(header.epoch, n) for n in numbers if n not in filed]
    whole = [*skipped, Span(Position(header.epoch, header.after.number), header.last)]
    for reader in arrival.readers:
        add(db, reader.row, log, unfiled if reader.row in told else whole)


def tell_author(db: Db, arrival: Arrival, log: int, spans: list[Span], known: bytes | None) -> None:
    """A receipt says that some of our mail will never be read. `known` is from the last one."""
    old = codec.decode(list[Span], known) if known else []
    fresh = [span for span in spans if span not in old]
    if not fresh:
        return
    within = "FROM batches WHERE log = ?1 AND (epoch, number) > (?2, ?3)"
    rows = db.execute(
        "SELECT id, epoch, number FROM events WHERE +log = ?1 AND (epoch, number) <= (?4, ?5)"
        f" AND seq >= (SELECT min(first_event) {within})",
        (log, *min(span.after for span in fresh), *max(span.last for span in fresh)),
    )
    ids = [
        id
        for id, *at in rows
        if any(span.holds(Position(*at)) for span in fresh)
        if not any(span.holds(Position(*at)) for span in old)
    ]
    if ids:
        reader, author = arrival.header.log.author, arrival.header.log.recipient
        text = (
            f"this peer will never read {counted(len(ids), 'message')} of yours, from {ids[0]} on"
        )
        rows_of_author = [member.row for member in arrival.readers]
        events.notify(
            db, arrival.gossip, "gap", reader, author, text, arrival.written, rows_of_author
        )

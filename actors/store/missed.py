"""What a member will never read. Without it, a receipt would pass over that as read."""

from collections.abc import Collection

from gossip.actors.store.database import Db
from gossip.actors.store.logs import Arrival
from gossip.protocol import codec
from gossip.protocol.logs.log import START, Position
from gossip.protocol.logs.receipts import Span, joined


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
    before = db.execute(
        "SELECT epoch, number FROM batches WHERE log = ? AND (epoch, number) < (?, ?)"
        " ORDER BY epoch DESC, number DESC LIMIT 1",
        (log, *header.last),
    ).fetchone()
    head = Position(*before) if before else START
    skipped = [Span(head, header.after)] if head < header.after else []
    numbers = range(header.after.number + 1, header.last.number + 1)
    unfiled = skipped + [Span.of(header.epoch, n) for n in numbers if n not in filed]
    whole = [*skipped, Span(Position(header.epoch, header.after.number), header.last)]
    for reader in arrival.readers:
        add(db, reader.row, log, unfiled if reader.row in told else whole)

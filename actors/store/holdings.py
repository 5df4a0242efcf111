"""Which stretches of a log this node holds. See `protocol.logs.holdings`."""

from collections.abc import Iterator

from gossip.actors.store.database import Db
from gossip.protocol.logs.holdings import Holdings, fills_in
from gossip.protocol.logs.log import START, Header, Position

_END = Position(2**62, 0)


def of(db: Db, log: int) -> Holdings:
    return Holdings.of(_ends(db, log), _floor(db, log))


def is_missing(db: Db, header: Header) -> bool:
    """Whether to file a batch that is behind our head."""
    rows = db.execute(
        "SELECT id FROM logs WHERE log_id = ? AND epoch > ?", (header.log.id, header.epoch)
    )
    return any(
        fills_in(header, last_up_to(db, log, header.last), _floor(db, log))
        for (log,) in rows.fetchall()
    )


def last_up_to(db: Db, log: int, position: Position) -> Position:
    row = db.execute(
        "SELECT epoch, number FROM batches WHERE log = ? AND (epoch, number) <= (?, ?)"
        " ORDER BY epoch DESC, number DESC LIMIT 1",
        (log, *position),
    ).fetchone()
    return Position(*row) if row else START


def _ends(db: Db, log: int) -> Iterator[Position]:
    end = _END
    while (end := last_up_to(db, log, Position(end.epoch, 0))) != START:
        yield end


def _floor(db: Db, log: int) -> Position:
    """Of the batches that have expired, the last is still there, at no cost."""
    query = "SELECT cost, epoch, number FROM batches WHERE log = ? ORDER BY epoch, number LIMIT 1"
    cost, *position = db.execute(query, (log,)).fetchone()
    return START if cost else Position(*position)

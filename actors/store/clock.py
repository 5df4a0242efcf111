"""The store's memory of its clock, so that a leap shows even across a restart."""

from attrs import evolve

from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.logs.depot import MAX_LIFE
from gossip.protocol.logs.elapsed_time import ElapsedTime

_WRITES = 100  # in a stride, at most


def sure(db: Db, now: float, window: float | None = None) -> float:
    """The time to delete by. A home's retention gives the window; a relay has none of its own."""
    row = db.execute("SELECT reckoning FROM clock").fetchone()
    old = codec.decode(ElapsedTime, row[0]) if row else ElapsedTime(MAX_LIFE, now)
    new = evolve(old, window=window or old.window).after(now)
    if not row or new.window != old.window or abs(now - old.reading) > new.stride / _WRITES:
        db.execute("REPLACE INTO clock VALUES (1, ?)", (codec.encode(new),))
    return new.sure

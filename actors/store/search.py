"""Searching history. It is encrypted on disk and an index would give it away, so we scan."""

from gossip.actors.store import events
from gossip.actors.store.database import Db
from gossip.actors.store.events import LAST, VISIBLE, Event
from gossip.protocol.a2a import text_of
from gossip.protocol.pasted import folded

_PAGE = 2000  # a few milliseconds


def page(
    db: Db, gossip: int, key: bytes, words: str, before: int | None, limit: int
) -> tuple[list[Event], int | None]:
    """Events that hold every word, newest first, and where the next page starts."""
    wanted = folded(words).split()
    rows = db.execute(
        f"SELECT seq, sealed FROM events e WHERE {VISIBLE} AND seq < ? ORDER BY seq DESC LIMIT ?",
        (gossip, key, before or LAST, _PAGE),
    ).fetchall()
    found: list[Event] = []
    for seq, sealed in rows:
        # The text stands as it is inside the encoded entry, so most rows need no decoding.
        encoded = folded(db.cipher.open(sealed).decode(errors="replace"))
        if all(word in encoded for word in wanted):
            [event] = events.select(db, "seq = ?", (seq,))
            text = folded(text_of(event.entry.parts))
            found += [event] if all(word in text for word in wanted) else []
            if len(found) == limit:
                break
    return found, rows[-1][0] if len(rows) == _PAGE else None

"""Searching history. It is encrypted on disk and an index would give it away, so we scan."""

from gossip.actors.store import events
from gossip.actors.store.database import Db
from gossip.actors.store.events import LAST, VISIBLE, Event
from gossip.protocol.a2a import text_of
from gossip.protocol.errors import Malformed
from gossip.protocol.logs.blob import BODY, body_of
from gossip.protocol.pasted import folded

_PAGE = 2000  # a few milliseconds


def page(
    db: Db, gossip: int, key: bytes, words: list[str], before: int | None, limit: int
) -> tuple[list[Event], int | None]:
    """Newest first, the events that hold every word or have a long body, which may.

    Also returns where the next page starts.
    """
    rows = db.execute(
        f"SELECT seq, sealed FROM events e WHERE {VISIBLE} AND seq < ? ORDER BY seq DESC LIMIT ?",
        (gossip, key, before or LAST, _PAGE),
    ).fetchall()
    found: list[Event] = []
    for seq, sealed in rows:
        # The text stands as it is inside the encoded entry, so most rows need no decoding.
        try:
            encoded = folded(db.cipher.open(sealed).decode(errors="replace"))
        except Malformed:
            continue
        if BODY in encoded or all(word in encoded for word in words):
            [event] = events.select(db, "seq = ?", (seq,))
            if body_of(event.entry.parts) or not lacking(event, words):
                found.append(event)
            if len(found) == limit:
                return found, seq
    return found, rows[-1][0] if len(rows) == _PAGE else None


def lacking(event: Event, words: list[str]) -> list[str]:
    """The words that are not in the part of an event's text that it carries itself."""
    text = folded(text_of(event.entry.parts))
    return [word for word in words if word not in text]

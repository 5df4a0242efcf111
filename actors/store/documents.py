"""The documents' writes, and the events that tell members of them."""

import json
from collections.abc import Sequence

from gossip.actors.store import events
from gossip.actors.store.database import Db
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.logs.entries import Entry
from gossip.protocol.logs.log import EVERYONE
from gossip.protocol.shared.document import Changes, Write

KIND = "state"
MAX_EVENTS = 200
UNLISTED = "more changes than are listed here; `gossip state get` and `meta get` have them all"


def load(db: Db, gossip: int) -> list[Write]:
    rows = db.execute("SELECT sealed FROM document_writes WHERE gossip = ?", (gossip,))
    return [Write.read(db.cipher.open(sealed)) for (sealed,) in rows]


def save(db: Db, gossip: int, changes: Changes) -> None:
    db.executemany(
        "DELETE FROM document_writes WHERE gossip = ? AND id = ?",
        [(gossip, id) for id in changes.removed],
    )
    db.executemany(
        "REPLACE INTO document_writes VALUES (?, ?, ?)",
        [(gossip, id, db.cipher.seal(write.signed)) for id, write in changes.added.items()],
    )


def notify(
    db: Db,
    gossip: int,
    author: bytes,
    text: str,
    now: float,
    readers: list[int],
    loser: bytes = EVERYONE,
    replaced: Sequence[str] = (),
) -> None:
    """Only the latest changes stay as events, and the oldest of those stands for the rest."""
    data = {"replaced": list(replaced)} if replaced else None
    events.notify(db, gossip, KIND, author, loser, text, now, readers, data)
    old = db.execute(
        f"SELECT seq, id FROM events WHERE gossip = ? AND kind = '{KIND}'"
        " ORDER BY seq DESC LIMIT -1 OFFSET ?",
        (gossip, MAX_EVENTS - 1),
    ).fetchall()
    if len(old) > 1:
        (seq, id), *gone = old
        notice = db.seal(Entry(KIND, Message(id, Role.AGENT, [Part(UNLISTED)])))
        db.execute("UPDATE events SET sealed = ? WHERE seq = ?", (notice, seq))
        db.executemany("DELETE FROM events WHERE seq = ?", [(seq,) for seq, _ in gone])
        moved = db.execute(
            "DELETE FROM unread WHERE event IN (SELECT value FROM json_each(?))"
            " AND member IN (SELECT id FROM members WHERE gossip = ?) RETURNING member",
            (json.dumps([earlier for earlier, _ in gone]), gossip),
        ).fetchall()
        query = "INSERT OR IGNORE INTO unread (member, event, held) VALUES (?, ?, 0)"
        db.executemany(query, [(member, seq) for (member,) in moved])

"""The insights that each identity holds, and the memory files that it has adopted them into."""

from gossip.actors.store import clock, logs, trust
from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.records import Record

SUBJECT = "insights"  # of the register in which a member shares its own, each as it is written
MAX_SHARED = 100
MAX_HELD = 1000


def held(db: Db, identity: bytes, now: float) -> list[Record]:
    query = "SELECT sealed FROM insights WHERE identity = ? AND lapses > ?"
    return [db.open(Record, sealed) for (sealed,) in db.execute(query, (identity, now))]


def keep(db: Db, identity: bytes, record: Record, now: float) -> None:
    db.execute("DELETE FROM insights WHERE lapses <= ?", (clock.sure(db, now),))
    row = identity, record.id, record.lapses, db.seal(record)
    db.execute("INSERT OR IGNORE INTO insights VALUES (?, ?, ?, ?)", row)
    query = "SELECT count(*) FROM insights WHERE identity = ? AND lapses > ?"
    [(count,)] = db.execute(query, (identity, now))
    if count > MAX_HELD:
        raise Refusal(f"you hold {MAX_HELD} insights; drop one with `gossip insight forget ID`")


def forget(db: Db, identity: bytes, id: str) -> None:
    db.execute("DELETE FROM insights WHERE identity = ? AND id = ?", (identity, id))


def sharers(db: Db, gossip: int, reader: bytes) -> list[bytes]:
    query = "SELECT author FROM registers WHERE gossip = ? AND subject = ? AND recipient = x''"
    authors = [author for (author,) in db.execute(query, (gossip, SUBJECT))]
    return [author for author in authors if author == reader or trust.hears(db, reader, author)]


def shared(db: Db, gossip: int, author: bytes, now: float) -> list[Record]:
    """Those that have not lapsed. A bad register is its author's loss alone."""
    stored = logs.register(db, gossip, SUBJECT, author)
    try:
        texts = codec.decode(list[str], stored) if stored else []
        records = map(Record.read, texts[:MAX_SHARED])
        return [record for record in records if record.key == author.hex() and record.is_fresh(now)]
    except Malformed:
        return []


def memories(db: Db, identity: bytes, by: float) -> list[str]:
    query = "SELECT path FROM memories WHERE identity = ? AND due <= ?"
    return [path for (path,) in db.execute(query, (identity, by))]


def set_memory(db: Db, identity: bytes, path: str, due: float | None) -> None:
    db.execute("DELETE FROM memories WHERE identity = ? AND path = ?", (identity, path))
    if due is not None:
        db.execute("INSERT INTO memories VALUES (?, ?, ?)", (identity, path, due))

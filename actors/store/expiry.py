"""Dropping what is too old or too much. Positions stay, so nothing dropped comes back as new."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator

from attrs import frozen

from gossip.actors.store import events, missed
from gossip.actors.store.database import Db
from gossip.protocol.logs.log import EVERYONE
from gossip.protocol.logs.receipts import Span

MAX_NOTICES = 1000  # of each kind, in a gossip
_SLICE = 4 << 20  # dropped in one transaction, so that messages pass between the slices
_LEAST_BLOB = 64 << 10  # what the smallest counts as, which bounds their number too

# Our own mail that its recipient has yet to store is never dropped to make room.
_UNDELIVERED = """(
    l.owed AND r.present AND (b.epoch, b.number) >
        (coalesce(stored_epoch, 0), coalesce(stored_number, 0))
)"""
_BATCHES = """
    batches b JOIN logs l ON l.id = b.log
    LEFT JOIN roster r ON r.gossip = l.gossip AND r.key = l.recipient
    LEFT JOIN receipts ON receipts.log = l.id AND reader = l.recipient
"""


@frozen
class Room:
    per_key: int
    total: int

    def share(self, used: Counter[bytes]) -> int:
        """The most that any one key may keep. The heaviest give way, down to a common level."""
        left, sizes = self.total, sorted(min(size, self.per_key) for size in used.values())
        for index, size in enumerate(sizes):
            if size * (len(sizes) - index) > left:
                return left // (len(sizes) - index)
            left -= size
        return self.per_key


def gossips(db: Db) -> list[int]:
    return [id for (id,) in db.execute("SELECT id FROM gossips")]


def trim_logs(db: Db, gossip: int, cutoff: float, room: Room, now: float) -> set[bytes]:
    """Drop one slice of batches, and their events. Returns their authors: none once it is done."""
    query = "SELECT id, author, size FROM logs WHERE gossip = ? AND subject = '' AND size"
    logs = db.execute(f"{query} ORDER BY size DESC", (gossip,)).fetchall()
    used: Counter[bytes] = Counter()
    for _, author, size in logs:
        used[author] += size
    share, budget, authors = room.share(used), _SLICE, set()
    for log, author, _ in logs:
        if doomed := list(_doomed(db, log, cutoff, used[author] - share, budget)):
            freed = _cut(db, log, doomed, now)
            used[author] -= freed
            authors.add(author)
            if (budget := budget - freed) <= 0:
                break
    return authors


def _doomed(db: Db, log: int, cutoff: float, excess: int, budget: int) -> Iterator[tuple[int, ...]]:
    """A log's oldest batches, while they are expired or their author is over its share."""
    freed = 0
    for written, undelivered, *batch in db.execute(
        f"SELECT written, {_UNDELIVERED}, cost, b.epoch, b.number, first_event, last_event"
        f" FROM {_BATCHES} WHERE b.log = ? AND cost ORDER BY b.epoch, b.number",
        (log,),
    ):
        if freed >= budget or (written > cutoff and (freed >= excess or undelivered)):
            return
        freed += batch[0]
        yield tuple(batch)


def _cut(db: Db, log: int, doomed: list[tuple[int, ...]], now: float) -> int:
    freed, (_, epoch, number, _, last_event) = sum(batch[0] for batch in doomed), doomed[-1]
    [(gossip, author, recipient)] = db.execute(
        "UPDATE logs SET size = size - ? WHERE id = ? RETURNING gossip, author, recipient",
        (freed, log),
    )
    where, position = "WHERE log = ? AND (epoch, number)", (log, epoch, number)
    db.execute(f"DELETE FROM batches {where} < (?, ?)", position)
    # The last keeps its header, which tells a neighbour that is behind how much it has missed.
    db.execute(f"UPDATE batches SET payload = x'', cost = 0 {where} = (?, ?)", position)
    rows = db.execute(
        f"DELETE FROM events {where} <= (?, ?) AND seq BETWEEN ? AND ?"
        " RETURNING seq, epoch, number",
        (*position, doomed[0][3], last_event),
    )
    dropped = {seq: Span.of(*at) for seq, *at in rows}
    for member, seqs in _forget_unread(db, gossip, list(dropped)).items():
        missed.add(db, member, log, [dropped[seq] for seq in seqs])
        text = f"{len(seqs)} unread message(s) expired or were dropped to stay within the quota"
        events.notify(db, gossip, "gap", author, recipient, text, now, [member])
    return freed


def _forget_unread(db: Db, gossip: int, dropped: list[int]) -> dict[int, list[int]]:
    """Returns, by member, those of the events that it had not read."""
    unread = defaultdict(list)
    for member, seq in db.execute(
        "DELETE FROM unread WHERE member IN (SELECT id FROM members WHERE gossip = ?)"
        " AND event IN (SELECT value FROM json_each(?)) RETURNING member, event",
        (gossip, json.dumps(dropped)),
    ):
        unread[member].append(seq)
    return unread


def trim_notices(db: Db, gossip: int, cutoff: float) -> None:
    """A gap outlasts the window: it is what a member that was away for longer must be told."""
    dropped = db.execute(
        "DELETE FROM events WHERE seq IN (SELECT seq FROM ("
        " SELECT seq, kind, written, row_number() OVER (PARTITION BY kind ORDER BY seq DESC) AS nth"
        " FROM events WHERE gossip = ? AND log IS NULL"
        ") WHERE nth > ? OR (written <= ? AND kind != 'gap')) RETURNING seq",
        (gossip, MAX_NOTICES, cutoff),
    ).fetchall()
    _forget_unread(db, gossip, [seq for (seq,) in dropped])


def trim_tasks(db: Db, cutoff: float) -> None:
    db.execute("DELETE FROM tasks WHERE NOT open AND updated <= ?", (cutoff,))


def trim_blobs(db: Db, gossip: int, cutoff: float, room: Room, now: float) -> None:
    """Forget blobs' names. What local members attached goes only by age."""
    db.execute("DELETE FROM blobs WHERE gossip = ? AND written <= ?", (gossip, cutoff))
    members = "FROM members m JOIN identities i ON i.id = identity WHERE gossip = ?1"
    named = db.execute(
        f"SELECT hash, max(size, ?2), author, recipient FROM blobs WHERE gossip = ?1"
        f" AND author NOT IN (SELECT key {members}) ORDER BY written",
        (gossip, _LEAST_BLOB),
    ).fetchall()
    used: Counter[bytes] = Counter()
    for _, size, author, _ in named:
        used[author] += size
    share, dropped = room.share(used), Counter[tuple[bytes, bytes]]()
    for hash, size, author, recipient in named:
        if used[author] > share:
            used[author] -= size
            dropped[author, recipient] += 1
            db.execute("DELETE FROM blobs WHERE gossip = ? AND hash = ?", (gossip, hash))
    for (author, recipient), count in dropped.items():
        query = f"SELECT m.id {members} AND present AND ?2 IN (key, ?3)"
        readers = [id for (id,) in db.execute(query, (gossip, recipient, EVERYONE))]
        text = f"{count} attached file(s) were dropped to stay within the quota"
        events.notify(db, gossip, "gap", author, recipient, text, now, readers)


def named_blobs(db: Db) -> set[str]:
    return {hash for (hash,) in db.execute("SELECT hash FROM blobs")}


def undelivered_size(db: Db, log: bytes) -> int:
    query = f"SELECT total(cost) FROM {_BATCHES} WHERE log_id = ? AND {_UNDELIVERED}"
    return int(db.execute(query, (log,)).fetchone()[0])

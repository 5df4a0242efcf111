"""Dropping what is too old or too much. Positions stay, so nothing dropped comes back as new."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

from attrs import frozen

from gossip.actors.store import events, missed, receipts
from gossip.actors.store.database import Db
from gossip.protocol.errors import Malformed
from gossip.protocol.logs.log import EVERYONE, Position, Span
from gossip.protocol.text import counted

MAX_NOTICES = 1000  # of each kind, in a gossip
_SLICE = 4 << 20  # dropped in one transaction, so that messages pass between the slices
_LEAST_BLOB = 64 << 10  # what the smallest counts as, which bounds their number too

# Our own mail that its recipient has yet to store is never dropped.
_UNDELIVERED = """(
    l.owed AND r.present AND (b.epoch, b.number) >
        (coalesce(stored_epoch, 0), coalesce(stored_number, 0))
)"""
# Nor is a batch dropped for its age while it holds unread mail, or a leg of an open task.
_WANTED = """EXISTS (
    SELECT 1 FROM events e JOIN members m ON m.gossip = e.gossip AND m.present
    WHERE seq BETWEEN first_event AND last_event AND e.log = b.log AND (
        EXISTS (SELECT 1 FROM unread WHERE member = m.id AND event = seq)
        OR EXISTS (SELECT 1 FROM tasks t WHERE member = m.id AND t.id = e.task AND open))
)"""
# Whatever the record of a task or a run is made of, it names a blob by its hash.
_OPEN_WORK = """
    SELECT sealed FROM tasks WHERE open UNION ALL SELECT sealed FROM runs WHERE open
    UNION ALL SELECT s.sealed FROM steps s JOIN runs ON runs.id = run WHERE open
"""
_HASH = re.compile(rb"(?=([0-9a-f]{64}))")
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
    for is_kept, undelivered, *batch in db.execute(
        f"SELECT written > ?2 OR {_WANTED}, {_UNDELIVERED}, cost, b.epoch, b.number,"
        " first_event, last_event"
        f" FROM {_BATCHES} WHERE b.log = ?1 AND cost ORDER BY b.epoch, b.number",
        (log, cutoff),
    ):
        if freed >= budget or undelivered or (is_kept and freed >= excess):
            return
        freed += batch[0]
        yield tuple(batch)


def _cut(db: Db, log: int, doomed: list[tuple[int, ...]], now: float) -> int:
    freed, (_, epoch, number, *_) = sum(batch[0] for batch in doomed), doomed[-1]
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
        (*position, min(batch[3] for batch in doomed), max(batch[4] for batch in doomed)),
    )
    dropped = {seq: Span.of(*at) for seq, *at in rows}
    _tell_author(db, log, [span.last for span in dropped.values()], now)
    for member, seqs in _forget_unread(db, gossip, list(dropped)).items():
        missed.add(db, member, log, [dropped[seq] for seq in seqs])
        text = f"{counted(len(seqs), 'unread message')} had to be dropped to stay within the quota"
        events.notify(db, gossip, "gap", author, recipient, text, now, [member])
    return freed


def _tell_author(db: Db, log: int, dropped: list[Position], now: float) -> None:
    """If the log is ours: of the addressees that never got what has just been dropped."""
    rows = db.execute(
        "SELECT l.gossip, m.id, author, r.key, stored_epoch, stored_number, recipient != x''"
        " FROM logs l JOIN identities i ON i.key = author"
        " JOIN members m ON m.identity = i.id AND m.gossip = l.gossip AND m.present"
        " JOIN roster r ON r.gossip = l.gossip AND (r.key = recipient OR recipient = x''"
        "  AND r.present AND r.key != author AND r.joined < (SELECT min(written) FROM batches"
        "   WHERE log = l.id))"
        " LEFT JOIN receipts ON receipts.log = l.id AND reader = r.key WHERE l.id = ?",
        (log,),
    ).fetchall()
    for gossip, member, author, reader, epoch, number, is_direct in rows:
        count = sum(position > (epoch or 0, number or 0) for position in dropped)
        if count and (is_direct or receipts.cover_broadcasts(db, gossip)):
            what = counted(count, "message" if is_direct else "broadcast")
            text = f"{what} of yours expired here before this peer had confirmed delivery"
            events.notify(db, gossip, "gap", reader, author, text, now, [member])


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
        ") WHERE nth > ? OR (written <= ? AND kind != 'gap' AND (kind = 'presence'"
        " OR seq NOT IN (SELECT event FROM unread)))) RETURNING seq",
        (gossip, MAX_NOTICES, cutoff),
    ).fetchall()
    _forget_unread(db, gossip, [seq for (seq,) in dropped])


def trim_tasks(db: Db, cutoff: float) -> None:
    """A finished task stays until its legs have been read."""
    db.execute(
        "DELETE FROM tasks AS t WHERE NOT open AND updated <= ? AND NOT EXISTS"
        " (SELECT 1 FROM events JOIN unread u ON u.member = t.member AND event = seq"
        " WHERE task = t.id AND task != '')",
        (cutoff,),
    )


def trim_blobs(db: Db, gossip: int, cutoff: float, room: Room, now: float) -> None:
    """Forget blobs' names. What local members attached goes only by age."""
    _expire_blobs(db, gossip, cutoff)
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
        text = f"{counted(count, 'attached file')} had to be dropped to stay within the quota"
        events.notify(db, gossip, "gap", author, recipient, text, now, readers)


def _expire_blobs(db: Db, gossip: int, cutoff: float) -> None:
    """A blob lasts as long as the batch that named it, which has its time, or any open work."""
    query = (
        "SELECT hash FROM blobs WHERE gossip = ?1 AND written <= ?2 AND written NOT IN (SELECT"
        " written FROM logs JOIN batches ON log = id WHERE gossip = ?1 AND cost AND written <= ?2)"
    )
    if old := {hash for (hash,) in db.execute(query, (gossip, cutoff))}:
        for (sealed,) in db.execute(_OPEN_WORK):
            with suppress(Malformed):
                old -= {hash.decode() for hash in _HASH.findall(db.cipher.open(sealed))}
        query = "DELETE FROM blobs WHERE gossip = ? AND hash = ?"
        db.executemany(query, [(gossip, hash) for hash in old])


def named_blobs(db: Db) -> set[str]:
    return {hash for (hash,) in db.execute("SELECT hash FROM blobs")}


def undelivered_size(db: Db, log: bytes) -> int:
    query = f"SELECT total(cost) FROM {_BATCHES} WHERE log_id = ? AND {_UNDELIVERED}"
    return int(db.execute(query, (log,)).fetchone()[0])

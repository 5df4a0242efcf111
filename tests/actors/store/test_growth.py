"""What a reader asks of the store costs the same however much mail has piled up."""

import random
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from gossip.actors.store import documents, events, notices, schema
from gossip.actors.store.database import FILE, Db

ALICE, BOB, CAROL = b"alice", b"bob", b"carol"
BUSY, QUIET, MEMBER = 1, 2, 1


def pile_up(db, amount, gossip=BUSY, author=ALICE, recipient=b"", log=1):
    db.execute(
        "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
        " INSERT INTO events (id, gossip, kind, author, recipient, task, written, log, epoch,"
        " number, sealed) SELECT '', ?, 'msg', ?, ?, '', 0, ?, 1, i, x'' FROM n",
        (amount, gossip, author, recipient, log),
    )
    events._mark_unread(db, amount, [gossip], ())


@pytest.fixture
def db(tmp_path):
    with closing((db := Db(tmp_path)).connection):
        db.execute("BEGIN")
        yield db


def steps(db, look):
    counter = count()
    db.connection.set_progress_handler(lambda: next(counter) < 0, 1)
    look(db)
    db.connection.set_progress_handler(None, 1)
    return next(counter)


def hook(db):
    return notices.piles(db, MEMBER, BOB, False)


def hook_after_reading(db):
    events.mark_read(db, MEMBER, [next(events.unread(db, MEMBER)).seq])
    hook(db)


LOOKS = {
    "inbox": lambda db: (next(events.unread(db, MEMBER)), events.count_unread(db, MEMBER)),
    "hook": hook,
    "hook after reading": hook_after_reading,
    "history": lambda db: events.history(db, BUSY, BOB, None, 20),
    "history's count": lambda db: events.count_history(db, BUSY, BOB, None),
    "a quiet gossip's history": lambda db: events.history(db, QUIET, BOB, None, 20),
    "a receipt for a log that is read": lambda db: events.read_through(db, MEMBER, 2),
    "an id": lambda db: events.find(db, BUSY, BOB, "abc"),
}


def test_no_look_walks_the_mail(db):
    pile_up(db, 3, QUIET)
    costs, more = [], 80 * events.BLOCK
    for amount in (8 * events.BLOCK, more):
        pile_up(db, amount)
        hook(db)
        costs.append({name: steps(db, look) for name, look in LOOKS.items()})
    growth = {name: costs[1][name] - costs[0][name] for name in LOOKS}
    assert {name: added for name, added in growth.items() if added > more / 40} == {}


def test_running_counts_match_the_rows_through_every_change(db, monkeypatch):
    monkeypatch.setattr(documents, "MAX_EVENTS", 3)
    rng = random.Random(1)
    db.execute("INSERT INTO members VALUES (?, ?, 1, 0, 1)", (MEMBER, BUSY))
    for _ in range(25):
        author, recipient = rng.choice([ALICE, BOB, CAROL]), rng.choice([b"", BOB, CAROL])
        pile_up(db, rng.randint(1, 900), BUSY, author, recipient, rng.randint(1, 3))
        documents.notify(db, BUSY, author, "{}", 0, [MEMBER])
        seqs = range(1, events.last_seq(db) + 1)
        events.mark_read(db, MEMBER, seqs[: rng.choice(seqs)])
        events.mark_unread(db, MEMBER, rng.sample(seqs, 2))
        unread = db.execute(
            "SELECT seq, e.log, number FROM unread JOIN events e ON seq = event ORDER BY seq"
        ).fetchall()
        first, end = sorted(rng.sample(seqs, 2))
        within = sum(first <= seq < end for seq, *_ in unread)
        assert events.count_unread_within(db, MEMBER, first, end) == within
        assert events.count_unread(db, MEMBER) == len(unread) == sum(p.count for p in hook(db))
        oldest = next(((1, number - 1) for _, log, number in unread if log == 2), None)
        assert events.read_through(db, MEMBER, 2) == oldest
        for before in (None, end):
            query = f"SELECT count(*) FROM events e WHERE {events.VISIBLE} AND seq < ?"
            [(visible,)] = db.execute(query, (BUSY, BOB, before or events.LAST))
            assert events.count_history(db, BUSY, BOB, before) == visible


def test_mail_from_before_the_running_counts_is_counted(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE, isolation_level=None)) as old:
        schema.migrate(old, [schema.MIGRATIONS / "001.sql"])
        for seq in (1, 5000):
            row = "?, '', 1, 'msg', x'01', x'', '', 0, 7, 1, ?, x''"
            old.execute(f"INSERT INTO events VALUES ({row})", (seq, seq))
        old.execute("INSERT INTO unread VALUES (1, 5000, 0)")
    with closing((db := Db(tmp_path, bytes(32))).connection):
        assert (events.count_history(db, 1, BOB, None), events.count_unread(db, 1)) == (2, 1)
        assert events.read_through(db, 1, 7) == (1, 4999)

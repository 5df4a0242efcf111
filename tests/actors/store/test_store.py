import hashlib
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from gossip.actors.store import members, schema
from gossip.actors.store.database import FILE, Db
from gossip.protocol.errors import Refusal


def test_a_database_moved_aside_still_opens_when_it_is_put_back(tmp_path):
    with closing((first := Db(tmp_path)).connection):
        sealed = first.seal("kept")
    (tmp_path / FILE).rename(tmp_path / "aside")
    Db(tmp_path).connection.close()
    (tmp_path / "aside").replace(tmp_path / FILE)
    with closing((restored := Db(tmp_path)).connection):
        assert restored.open(str, sealed) == "kept"


def test_erased_sealing_keys_are_gone_even_from_pages_that_were_freed(tmp_path):
    with closing((db := Db(tmp_path)).connection):
        db.execute("BEGIN")
        for number in range(300):
            members.add_sealing_key(db, 1, bytes(32), number)
        db.execute("COMMIT")
        *old, newest = (sealed for (sealed,) in db.execute("SELECT sealed FROM sealing_keys"))
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert len(members.old_sealing_keys(db, 300)) == len(old)
        assert db.execute("PRAGMA freelist_count").fetchone()[0]
    on_disk = (tmp_path / FILE).read_bytes()
    assert [sealed for sealed in (*old, newest) if sealed in on_disk] == [newest]


RELEASED_MIGRATIONS = {"001.sql": "cbf60565d85f7383"}
_MIGRATE_AND_DIE = """
import os, sqlite3, sys
from pathlib import Path
from gossip.actors.store import schema
path, folder = map(Path, sys.argv[1:])
connection = sqlite3.connect(path, isolation_level=None)
connection.execute("PRAGMA cache_size = 1")  # so that the half-done work reaches the disk
connection.create_function("interruption", 0, lambda: os.kill(os.getpid(), 9))
schema.migrate(connection, schema.pending(connection, path, folder))
"""


@pytest.fixture
def later(tmp_path):
    """A home in today's format, and the migrations of a release two formats on."""
    with closing(Db(tmp_path).connection) as connection:
        connection.execute("INSERT INTO clock VALUES (1, x'01')")
        today = schema.format_of(connection)
    folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    (folder / f"{today + 1:03}.sql").write_text("CREATE TABLE moved AS SELECT * FROM clock;")
    (folder / f"{today + 2:03}.sql").write_text(
        "CREATE TABLE bulk AS SELECT randomblob(1000000); DROP TABLE clock; SELECT interruption();"
    )
    return folder


def _connect(folder):
    return closing(sqlite3.connect(folder / FILE, isolation_level=None))


def test_released_migrations_are_unchanged_and_all_are_numbered_in_order():
    steps = sorted(schema.MIGRATIONS.iterdir())
    assert [step.name for step in steps] == [f"{n + 1:03}.sql" for n in range(len(steps))]
    for name, digest in RELEASED_MIGRATIONS.items():
        assert hashlib.sha256((schema.MIGRATIONS / name).read_bytes()).hexdigest()[:16] == digest


def test_a_migration_killed_half_way_leaves_the_old_format_and_runs_again(tmp_path, later):
    with _connect(tmp_path) as connection:
        before = schema.format_of(connection), list(connection.iterdump())
    killed = subprocess.run([sys.executable, "-c", _MIGRATE_AND_DIE, tmp_path / FILE, later])
    assert killed.returncode == -9
    with _connect(tmp_path) as connection:
        assert (schema.format_of(connection), list(connection.iterdump())) == before
        connection.create_function("interruption", 0, lambda: 0)
        schema.migrate(connection, schema.pending(connection, tmp_path, later))
        assert schema.format_of(connection) == before[0] + 2
        assert connection.execute("SELECT * FROM moved").fetchall() == [(1, b"\x01")]
        assert not schema.pending(connection, tmp_path, later)


def test_a_migration_that_fails_changes_nothing(tmp_path, later):
    with _connect(tmp_path) as connection:
        before = list(connection.iterdump())
        with pytest.raises(sqlite3.OperationalError, match="interruption"):
            schema.migrate(connection, schema.pending(connection, tmp_path, later))
        assert list(connection.iterdump()) == before


def test_a_newer_home_is_refused_and_left_untouched(tmp_path, later):
    with _connect(tmp_path) as connection:
        connection.execute("PRAGMA user_version = 999")
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(Refusal, match="newer gossip: it is in format 999"):
        Db(tmp_path)
    assert (tmp_path / FILE).read_bytes() == before

"""The database file: opening it, and the local key that encrypts what is in it."""

import os
import sqlite3
from pathlib import Path
from typing import Any

from gossip.actors import files
from gossip.actors.store import schema
from gossip.protocol import codec
from gossip.protocol.cipher import Cipher
from gossip.protocol.errors import Refusal
from gossip.protocol.keys import passphrase

FILE = "gossip.db"
_KEY_SIZE, _TAG_SIZE = 32, 16
_HOT_SIZE, _OBJECT_SIZE = 8 << 20, 500  # bytes: about what a reader lags by in a flood
# Running workers, and the keys that they named with `--allow`. Neither outlives its connection.
_TEMPORARY = """
    CREATE TEMP TABLE workers (holder, identity, label, may_write);
    CREATE TEMP TABLE allowances (holder, identity, fingerprint);
"""


class Db:
    def __init__(self, home: Path, key: bytes = b"") -> None:
        """`key` is the local key, if a passphrase locks the one on disk."""
        _check_not_emptied(home)
        self.connection = connection = sqlite3.connect(
            home / FILE, isolation_level=None, cached_statements=512
        )
        self.execute, self.executemany = connection.execute, connection.executemany
        # The last two generations of `seal_hot`'s values, by their authentication tags.
        self._hot: dict[bytes, Any] = {}
        self._warm: dict[bytes, Any] = {}
        self._hot_size = 0
        try:
            migrations = schema.pending(connection, home / FILE)
            is_new = not schema.format_of(connection)
            self.key = key or _local_key(home / passphrase.KEY_FILE, create=is_new)
            self.cipher = Cipher(self.key, os.urandom)
            # Or a statement is compiled again whenever a value for a limit or a kind is bound.
            connection.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_QPSG)
            # NORMAL survives kill -9. What must survive a power cut waits for a `Sync`.
            # `secure_delete=FAST` would leave copies of erased keys on pages that were freed.
            connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA temp_store=MEMORY;"
                " PRAGMA secure_delete=ON; PRAGMA wal_autocheckpoint=2000;"
                " PRAGMA checkpoint_fullfsync=ON"
            )
            schema.migrate(connection, migrations)
            connection.executescript(_TEMPORARY)
        except BaseException:
            connection.close()
            raise

    def seal(self, value: object) -> bytes:
        return self.cipher.seal(codec.encode(value))

    def seal_hot(self, value: object, encoded: bytes | None = None) -> bytes:
        """For an immutable value that will soon be read back: `open` need not decode it."""
        sealed = self.cipher.seal(encoded or codec.encode(value))
        self._hot_size += len(sealed) + _OBJECT_SIZE
        if self._hot_size > _HOT_SIZE:
            self.cool()
        self._hot[sealed[-_TAG_SIZE:]] = value
        return sealed

    def cool(self) -> None:
        self._hot, self._warm, self._hot_size = {}, self._hot, 0

    def open[T](self, kind: type[T], sealed: bytes) -> T:
        known = self._hot.get(tag := sealed[-_TAG_SIZE:]) or self._warm.get(tag)
        return known if type(known) is kind else codec.decode(kind, self.cipher.open(sealed))


def _check_not_emptied(home: Path) -> None:
    """SQLite takes an empty file for a new database, and would delete its write-ahead log."""
    store = home / FILE
    if store.exists() and not store.stat().st_size and (home / passphrase.KEY_FILE).exists():
        raise Refusal(
            f"{store} is empty, though this home has been used; restore that whole folder from "
            "a backup, or delete that file to start afresh"
        )


def _local_key(path: Path, create: bool) -> bytes:
    if create and not (path.exists() and path.stat().st_size):  # an old key may open a backup
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(os.urandom(_KEY_SIZE))
        files.sync(path)
        files.sync(path.parent)
    elif not path.exists():
        raise Refusal(f"{path} is missing, and the store cannot be read without it; restore it")
    key = path.read_bytes()
    if passphrase.is_locked(key):
        raise Refusal(f"{path.parent} is locked with a passphrase; run `gossip id unlock`")
    if len(key) != _KEY_SIZE:
        raise Refusal(f"{path} is damaged, and the store cannot be read without it; restore it")
    return key

"""The store actor. All the jobs waiting in its mailbox share one commit."""

import math
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import trio
from attrs import frozen

from gossip.actors import files
from gossip.actors.runtime.actor import Actor
from gossip.actors.runtime.mailbox import Request
from gossip.actors.store.database import FILE, Db
from gossip.protocol.errors import StoreFailed

_COOLING = 1.0  # what has not been read back by then is not worth its memory


@frozen(eq=False)
class Transact[R](Request[R]):
    """The job may run twice, so it must change nothing but the database."""

    job: Callable[[Db], R]


@frozen(eq=False)
class Sync(Request[None]):
    """Answered once all that is committed would survive a power cut."""


@frozen(eq=False)
class Scrub(Request[None]):
    """Answered once what has been deleted is gone from the write-ahead log too."""


type StoreMessage = Transact[Any] | Sync | Scrub


class Store(Actor[StoreMessage]):
    name = "store"

    def __init__(self, home: Path, key: bytes = b"") -> None:
        self._home = home
        self._db = Db(home, key)
        self._cool_at = -math.inf

    def stop(self) -> None:
        self._db.connection.close()

    async def handle_batch(self, batch: list[StoreMessage]) -> None:
        if (now := trio.current_time()) > self._cool_at:
            self._cool_at = now + _COOLING
            self._db.cool()
        self._commit([message for message in batch if isinstance(message, Transact)])
        for scrub in (message for message in batch if isinstance(message, Scrub)):
            self._scrub(scrub)
        if syncs := [message for message in batch if isinstance(message, Sync)]:
            self.nursery.start_soon(self._sync, syncs)

    def _commit(self, requests: list[Transact[Any]]) -> None:
        db = self._db
        try:
            db.execute("BEGIN")
            results = [request.job(db) for request in requests]
            db.execute("COMMIT")
        except Exception as error:
            db.connection.rollback()
            if len(requests) == 1:
                requests[0].reply.fail(self._explain(error))
            else:
                for request in requests:  # alone, so that one job's failure is not another's
                    self._commit([request])
        else:
            for request, result in zip(requests, results, strict=True):
                request.reply.give(result)

    def _scrub(self, request: Scrub) -> None:
        try:
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:
            request.reply.fail(self._explain(error))
        else:
            request.reply.give(None)

    def _explain(self, error: Exception) -> Exception:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_FULL:
            return StoreFailed(f"the disk that holds {self._home} is full; free some space")
        if code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_BUSY):
            return StoreFailed(f"cannot write to {self._home} ({error}); is the disk full?")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return StoreFailed(
                f"{self._home / FILE} is damaged; restore the home from a backup, "
                "or move it aside to start afresh"
            )
        return error

    async def _sync(self, requests: list[Sync]) -> None:
        # A checkpoint syncs what it moves out of the write-ahead log, so only the log is left.
        await trio.to_thread.run_sync(files.sync, self._home / f"{FILE}-wal")
        for request in requests:
            request.reply.give(None)

"""The composition root: builds a supervisor from the tree, and runs it."""

import fcntl
import gc
import logging
import logging.handlers
import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio

from gossip.actors.a2a_http.open_files import allow_open_files
from gossip.actors.control.server import ControlServer
from gossip.actors.network.quic.udp import Udp
from gossip.actors.runtime.program import until_signal
from gossip.actors.runtime.supervisor import GaveUp
from gossip.actors.scopes.scopes import Home
from gossip.cli.host.tree import TREE
from gossip.protocol.control.wire import LOCK, LOG, SOCKET
from gossip.protocol.errors import Malformed, Refusal, first_leaf

_YOUNG_OBJECTS = 10_000  # a batch makes thousands that die by themselves, without a collection
_HOME_CHECK = 10.0  # seconds; the standard library cannot wait for a file to be deleted


def start_collecting() -> None:
    gc.freeze()  # modules live for ever, and collections need not walk them
    gc.set_threshold(_YOUNG_OBJECTS, 1, 1)  # dead connections are cycles, and may be old
    gc.enable()


def serve(path: Path, ready: Callable[[], None], key: bytes = b"") -> None:
    """Be this home's supervisor until told to stop. Returns at once if another one is."""
    os.umask(0o077)
    with (path / LOCK).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        os.utime(lock.fileno())
        log = logging.handlers.RotatingFileHandler(path / LOG, maxBytes=1 << 20, backupCount=1)
        level = logging.DEBUG if os.environ.get("GOSSIP_DEBUG") else logging.INFO
        logging.basicConfig(handlers=[log], level=level, format="%(asctime)s %(name)s %(message)s")
        logging.raiseExceptions = False  # a full disk is no reason to stop
        allow_open_files()
        try:
            trio.run(until_signal, partial(_supervise, path, ready, key))
        except* (GaveUp, Refusal, OSError) as group:
            raise Refusal(explain(group, path)) from None


async def watch_home(home: Home) -> None:
    """No command can reach, or stop, a supervisor whose files were deleted under it."""
    lock = home.path / LOCK
    ours = lock.stat()
    with suppress(FileNotFoundError):
        while os.path.samestat(ours, lock.stat()):
            if not (home.path / SOCKET).exists():
                home.supervisor.crash(ControlServer.name)
            await trio.sleep(_HOME_CHECK)
    home.stopping.set()


async def _supervise(path: Path, ready: Callable[[], None], key: bytes) -> None:
    home = Home(path, TREE, Udp.bind, key=key)

    def started() -> None:
        start_collecting()
        nursery.start_soon(watch_home, home)
        ready()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(home.supervisor.run, started)
        await home.stopping.wait()
        nursery.cancel_scope.cancel()


def explain(error: BaseException, path: Path, in_actor: bool = False) -> str:
    error = first_leaf(error)
    if isinstance(error, GaveUp) and error.__cause__:
        return explain(error.__cause__, path, in_actor=True)
    if in_actor and (isinstance(error, Malformed) or type(error) is sqlite3.DatabaseError):
        return (
            f"the store in {path} is damaged ({error}); restore that whole folder from a "
            "backup, or move it aside to start afresh"
        )
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, OSError | sqlite3.Error):
        return f"cannot use {path}: {error}; check its permissions and the space on its disk"
    return f"the supervisor failed ({error!r}); see {path / LOG}"

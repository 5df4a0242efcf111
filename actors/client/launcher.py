"""Starting a home's supervisor, and waiting for one to end. File locks decide who does what."""

import _socket as socket
import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO
lazy import signal

from gossip.actors.client.home import connect
from gossip.protocol.control.wire import LOCK, LOG, SOCKET, VERSION
from gossip.protocol.errors import Refusal

_PATIENCE, _STOPPING = 20.0, 15.0
_REPLACED = "replaced"
_POLL = 0.01  # a lock that another process holds cannot be awaited with a time limit
# The shell leaves us no child to wait for. A bare fork would too, but macOS's system libraries,
# which find hosts and proxies, can crash in a process that has forked and not exec'd.
_ORPHANED = ("/bin/sh", "-c", 'exec 3<&0; "$@" <&3 3<&- &', "sh")


@contextmanager
def starting(home: str) -> Iterator[IO[str]]:
    """Be the only process that is starting a supervisor here, until the file is closed."""
    try:
        os.makedirs(home, 0o700, exist_ok=True)
        lock = open(os.open(os.path.join(home, "start.lock"), os.O_WRONLY | os.O_CREAT, 0o600), "w")  # noqa: SIM115
    except OSError as error:
        raise Refusal(f"cannot use {home}: {error.strerror}; check GOSSIP_HOME") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock


def is_held(home: str) -> bool:
    """Whether a supervisor lives in this home, even one that is starting or stopping."""
    try:
        with open(os.path.join(home, LOCK)) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _wait(home: str, done: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not done():
        if time.monotonic() > deadline:
            raise Refusal(f"the supervisor does not answer; see {os.path.join(home, LOG)}")
        time.sleep(_POLL)


@contextmanager
def ending(home: str, pid: int = 0) -> Iterator[None]:
    """After the block, wait until the supervisor that was there before it has ended.

    Given its pid, one that is suspended is let go on, and one that hangs is killed.
    """

    def tenancy() -> int:  # each supervisor touches the lock as it takes it
        return os.stat(os.path.join(home, LOCK)).st_mtime_ns if is_held(home) else 0

    def has_ended() -> bool:
        if not before or tenancy() != before:
            return True
        if pid and signals and time.monotonic() > began + signals[0][0]:
            with suppress(OSError):
                os.kill(pid, signals.pop(0)[1])
        return False

    before, signals = tenancy(), [(1.0, signal.SIGCONT), (_STOPPING, signal.SIGKILL)]
    yield
    began = time.monotonic()
    _wait(home, has_ended)
    if not signals:  # the socket that it has left would pass for a crash
        with suppress(OSError):
            if not is_held(home):
                os.unlink(os.path.join(home, SOCKET))


def note_replacement(home: str, pid: int) -> None:
    """That supervisor is older than this version, so it has refused all that this version sent."""
    with suppress(OSError), open(os.path.join(home, _REPLACED), "w") as note:
        note.write(f"{pid} {VERSION}")


def was_replaced(home: str, pid: int) -> bool:
    with suppress(OSError), open(os.path.join(home, _REPLACED)) as note:
        is_recent = abs(time.time() - os.fstat(note.fileno()).st_mtime) < _PATIENCE  # pids recur
        return bool(pid) and is_recent and note.read() == f"{pid} {VERSION}"
    return False


def start(home: str, key: bytes = b"") -> socket.socket:
    """A connection to the supervisor, which is started if there is none. `key` unlocks the home."""
    found: list[socket.socket] = []

    def reached() -> bool:
        sock = connect(home)
        if not sock and not is_held(home):
            _spawn(home, key)
            sock = connect(home)
        found.extend([sock] if sock else [])
        return bool(found)

    with starting(home):
        _wait(home, reached)
    return found[0]


def _spawn(home: str, key: bytes) -> None:
    # -P and the neutral folder keep a project's own modules out of the supervisor.
    said = subprocess.run(
        [*_ORPHANED, sys.executable, "-P", "-m", "gossip.cli.host.detached", home],
        input=key.hex(),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
        text=True,
    ).stdout
    if not said:
        raise Refusal("the supervisor cannot start; `gossip run --no-tui` shows why")
    if said.strip():
        raise Refusal(said.strip())

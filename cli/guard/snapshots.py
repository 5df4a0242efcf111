"""Copies of edited files, in a folder of the checkout's own `.git` that git never reads.

There they are as private as the repository is, and they go when their worktree does.
"""

import fcntl
import os
import stat
import time
from contextlib import suppress
from hashlib import blake2b
lazy from collections.abc import Collection

from gossip.protocol.errors import Refusal
lazy from gossip.actors.client.checkouts import Checkout

MAX_FILE, MAX_TOTAL = 4 << 20, 128 << 20
PLAIN, EXECUTABLE, LINK, DELETED = b"f", b"x", b"l", b"-"
_LOCK = "lock"
_PATIENCE, _RETRY = 3.0, 0.01


class Content:
    def __init__(self, kind: bytes, data: bytes = b"") -> None:
        self.kind, self.data = kind, data

    @classmethod
    def read(cls, path: str) -> Content | None:
        """None if it is too large, or is no file."""
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                return cls(LINK, os.readlink(os.fsencode(path)))
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE:
                return None
            with open(path, "rb") as file:
                return cls(EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN, file.read())
        except FileNotFoundError, NotADirectoryError:
            return cls(DELETED)
        except PermissionError:
            return None


class Snapshots:
    """Entering takes the checkout's lock, so that looks at it are reported in their order."""

    def __init__(self, checkout: Checkout, home: str) -> None:
        self.folder = os.path.join(checkout.git_folder, "gossip", _digest(os.fsencode(home))[:8])
        self._room: int | None = None

    def __enter__(self) -> Snapshots:
        os.makedirs(self.folder, 0o700, exist_ok=True)
        self._lock = os.open(os.path.join(self.folder, _LOCK), os.O_CREAT | os.O_RDWR, 0o600)
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return self
            time.sleep(_RETRY)
        os.close(self._lock)
        raise Refusal("another look at this checkout is taking too long; try again")

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    def get(self, id: str) -> Content | None:
        with suppress(OSError), open(os.path.join(self.folder, os.path.basename(id)), "rb") as file:
            if _digest(data := file.read()) == id:
                return Content(data[:1], data[1:])
        return None

    def put(self, content: Content) -> str:
        """Returns its id, or nothing if there is no room."""
        data = content.kind + content.data
        if self.get(id := _digest(data)):
            return id
        if self._room is None:
            self._room = MAX_TOTAL - sum(entry.stat().st_size for entry in self._entries())
        if len(data) > self._room:
            return ""
        self._room -= len(data)
        try:
            with open(os.path.join(self.folder, id), "wb") as file:
                file.write(data)
        except OSError:  # the disk is full, and whose edit it is can still be known
            return ""
        return id

    def keep_only(self, ids: Collection[str]) -> None:
        for entry in self._entries():
            if entry.name not in ids and entry.name != _LOCK:
                os.unlink(entry.path)

    def _entries(self) -> list[os.DirEntry[str]]:
        with os.scandir(self.folder) as entries:
            return list(entries)


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=16).hexdigest()

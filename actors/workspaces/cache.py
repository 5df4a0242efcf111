"""Where workspaces are kept, who is using each, and when they are removed.

A folder is in use while a process holds the lock on it. That ends however the process does, so
whatever `kill -9` leaves is found and reused or removed by the next one.
"""

import fcntl
import hashlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gossip.actors.client.home import cache_folder


def projects() -> Path:
    """It has a folder for each repository."""
    return _private("workspaces")


def name_for(label: str, *identity: str) -> str:
    """A readable file name, safe whoever chose the label, that differs for each identity."""
    return f"{plain_name(label)}-{digest([label, *identity])[:8]}"


def digest(words: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(words))).hexdigest()


def plain_name(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", label).strip(".-")[:48] or "project"


class Lock:
    def __init__(self, folder: Path, wait: bool = False) -> None:
        """Raises `BlockingIOError` if another holds it, unless told to wait."""
        self._descriptor: int | None = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError:
            self.release()
            raise

    def release(self) -> None:
        descriptor, self._descriptor = getattr(self, "_descriptor", None), None
        if descriptor is not None:
            os.close(descriptor)

    __del__ = release  # for a lease that a canceled thread made, and nobody took

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self.release()


def try_lock(folder: Path) -> Lock | None:
    with suppress(BlockingIOError, FileNotFoundError):
        return Lock(folder)
    return None


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder. Making one removes those whose processes have died."""
    parent = parent or _private("scratch")
    parent.mkdir(parents=True, exist_ok=True)
    with Lock(parent, wait=True):
        for other in parent.iterdir():
            if abandoned := try_lock(other):
                with abandoned, suppress(OSError):
                    remove(other)
        folder = Path(tempfile.mkdtemp(dir=parent))
        lock = Lock(folder)
    with lock:
        try:
            yield folder
        finally:
            with suppress(OSError):  # the next one tries again
                remove(folder)


def remove(path: Path | str) -> None:
    """Whatever is there, read-only folders too. It follows no link."""
    try:
        mode = os.lstat(path).st_mode
    except FileNotFoundError, NotADirectoryError:
        return
    if not stat.S_ISDIR(mode):
        os.unlink(path)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        os.chmod(path, 0o700)
        for parent, folders, _ in os.walk(path):
            for folder in folders:
                if not os.path.islink(inner := os.path.join(parent, folder)):
                    os.chmod(inner, 0o700)
        shutil.rmtree(path)


def _private(name: str) -> Path:
    top = Path(cache_folder())
    top.mkdir(0o700, parents=True, exist_ok=True)
    (top / name).mkdir(exist_ok=True)
    return top.resolve() / name

"""What workspaces leave on disk, and its bounds."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypedDict

from gossip.actors.workspaces import cache, pool

MAX_IDLE = 24
IDLE_DAYS = 7
EDITS_DAYS = 30
_DAY = 86400


class KeptView(TypedDict):
    path: str
    holds: Literal["in use", "idle", "edits", "patch"]
    used: float


def kept() -> list[KeptView]:
    """Every workspace and patch, the most recently used first."""
    found: list[KeptView] = []
    for home in _homes():
        for path in (*pool.folders(home), *home.glob("edits/*.patch")):
            with suppress(FileNotFoundError):
                used = path.stat().st_mtime
                found.append({"path": os.path.realpath(path), "holds": _holds(path), "used": used})
    return sorted(found, key=lambda each: -each["used"])


def prune() -> None:
    clear(IDLE_DAYS, EDITS_DAYS, MAX_IDLE)


def clear(idle_days: float, edits_days: float, room: int = 0) -> int:
    """Remove what has gone unused for that long, or is idle past `room`. Returns how many."""
    now, removed = time.time(), 0
    for each in kept():
        path, age = Path(each["path"]), (now - each["used"]) / _DAY
        room -= each["holds"] == "idle"
        is_spare = each["holds"] == "idle" and (room < 0 or age >= idle_days)
        if is_spare or (each["holds"] in ("edits", "patch") and age >= edits_days):
            with suppress(FileNotFoundError, BlockingIOError):
                removed += _remove(path, each["used"])
    for home in _homes():
        with suppress(FileNotFoundError):
            _clear_shared(home, time.time() - idle_days * _DAY)
    return removed


def _homes() -> Iterator[Path]:
    """A link leads to an interactive worker's checkout, unless that has gone or been replaced."""
    for home in cache.projects().iterdir():
        if not home.is_symlink() or (home.exists() and home.readlink() == home.resolve()):
            yield home
        else:
            home.unlink(missing_ok=True)


def _holds(path: Path) -> Literal["in use", "idle", "edits", "patch"]:
    if not path.is_dir():
        return "patch"
    with cache.Lock(path.parent, wait=True):  # or a lease could pass it over as taken
        if not (lock := cache.try_lock(path)):
            return "in use"
        lock.release()
    return "edits" if pool.state_of(path).editing else "idle"


def _remove(path: Path, used: float) -> bool:
    if not path.is_dir():
        path.unlink()
        return True
    with cache.Lock(path.parent, wait=True), cache.Lock(path):
        if is_unused := path.stat().st_mtime == used:
            cache.remove(path)
    return is_unused


def _clear_shared(home: Path, before: float) -> None:
    """Histories that no workspace borrows, and then all that a repository has no more use for."""
    with cache.Lock(home, wait=True):
        workspaces = pool.folders(home)
        oldest = min([before, *(folder.stat().st_mtime - _DAY for folder in workspaces)])
        for history in home.glob("history/*/*"):
            if not workspaces or history.stat().st_mtime < oldest:
                cache.remove(history)
        if not workspaces and not any(home.glob("edits/*")) and home.stat().st_mtime <= before:
            cache.remove(home.resolve())
            cache.remove(home)

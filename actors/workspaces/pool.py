"""A repository's workspaces on disk: choosing one that is free, and what is recorded of each."""

import json
import os
from contextlib import suppress
from itertools import count
from pathlib import Path

from attrs import define, frozen

from gossip.actors import files
from gossip.actors.workspaces import cache
from gossip.protocol import codec
from gossip.protocol.errors import Refusal


@frozen
class Editing:
    """All that is needed to collect a workspace's edits, even after a crash."""

    name: str  # of the patch that keeps them
    commit: str  # what the workspace began as
    base: str  # that commit as the run knows it
    turn: int


@define
class State:
    settings: str = ""  # a digest of those with which its files were checked out
    born: int = 0
    last: str = ""  # the name of the edits that were last made in it
    editing: Editing | None = None  # set while it may hold edits that are nowhere else
    reserved: bool = False  # for a person, who holds no lock
    wanted: tuple[str, ...] = ()  # the untracked paths to bring from the user's checkout
    wanted_for: str = ""  # a digest of what that list depends on
    private: tuple[str, ...] = ()  # where those lie that come only on request
    links: tuple[str, ...] = ()  # the tracked ones, found along with that list


class Place:
    """The folder round one workspace. It also holds the index and the records."""

    def __init__(self, folder: Path, lock: cache.Lock) -> None:
        self.folder, self.lock, self.state = folder, lock, state_of(folder)
        self.index, self.extras = folder / ".index", folder / ".extras"

    def save(self) -> None:
        files.replace(self.folder / ".state", [json.dumps(codec.plain(self.state)).encode()])


def state_of(folder: Path) -> State:
    with suppress(FileNotFoundError, ValueError, Refusal):
        return codec.parse(State, json.loads((folder / ".state").read_bytes()))
    return State()


def folders(home: Path, role: str = "*") -> list[Path]:
    return sorted(home.glob(f"{role}-[0-9]*"))


def take(home: Path, role: str, name: str = "") -> tuple[Place, bool]:
    """The one where these edits were last made, or else the longest idle. Says if it is new."""
    home.mkdir(parents=True, exist_ok=True)
    with cache.Lock(home, wait=True):
        known = {folder: state_of(folder) for folder in folders(home, role)}

        def rank(folder: Path) -> tuple[bool, float]:
            return not name or known[folder].last != name, folder.stat().st_mtime

        for folder in sorted(known, key=rank):
            if lock := cache.try_lock(folder):
                place = Place(folder, lock)
                if not place.state.reserved or place.state.last == name:
                    os.utime(folder)
                    return place, False
                lock.release()
        folder = next(new for n in count(1) if (new := home / f"{role}-{n}") not in known)
        folder.mkdir()
        return Place(folder, cache.Lock(folder)), True

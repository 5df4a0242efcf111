"""The files that a confined program sees, as both back ends take them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from attrs import frozen

_MAX_LINKS = 40  # as Linux has it


@frozen
class View:
    """Every path is real, with no link in it. Where two overlap, the longer one decides."""

    folder: Path
    home: Path  # the user's
    private: Path  # holds `home` and `tmp` for the program
    read: frozenset[Path]
    write: frozenset[Path]
    hidden: frozenset[Path]
    links: Mapping[Path, str]  # those by which the paths were named, and their targets
    caches: Mapping[str, Path]  # by name in the home: the user's, where writes can be discarded
    sessions: Mapping[str, Path]  # by name in the home

    def shows(self, path: Path) -> bool:
        name = str(path)
        while name and name not in self._shown:
            name = name.rpartition("/")[0]
        return self._shown.get(name, False)

    @cached_property
    def _shown(self) -> dict[str, bool]:
        shown = dict.fromkeys(map(str, self.read | self.write), True)
        return shown | dict.fromkeys(map(str, (*self.hidden, self.home)), False)


def real(paths: Iterable[Path]) -> frozenset[Path]:
    """Those that exist."""
    return frozenset(Path(os.path.realpath(path)) for path in paths if os.path.exists(path))


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return f"{path}/".startswith(tuple(f"{folder}/".replace("//", "/") for folder in folders))


def links_to(path: Path) -> Iterator[tuple[Path, str]]:
    """Each link that is followed on the way to a path, and its target."""
    here, ahead, followed = "/", list(reversed(path.parts[1:])), 0
    while ahead and followed < _MAX_LINKS:
        step = os.path.normpath(os.path.join(here, ahead.pop()))
        if not os.path.islink(step):
            here = step
            continue
        target, followed = os.readlink(step), followed + 1
        yield Path(step), target
        ahead += reversed(Path(target).parts)

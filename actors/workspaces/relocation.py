"""Pointing at a workspace whatever points at the user's checkout.

Editable installs, shebangs, links and variables all name the checkout, and a check that followed
one would test the user's files in place of the worker's.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from gossip.actors.workspaces import cache

IMPORT_HOOK = Path(__file__).resolve().with_name("import_hook")
HOOK_LOADER = IMPORT_HOOK / "gossip.pth"  # for a site-packages folder
_SEARCH_PATHS = ("PATH", "NODE_PATH", "PYTHONPATH")
_LEFT_ALONE = ("GOSSIP_", "HOME", "XDG_", "TMPDIR")


class Relocation:
    def __init__(
        self, checkout: Path, root: Path, linked: Mapping[str, str] = frozendict()
    ) -> None:
        """`linked` has the real paths of the checkout's links to dependencies, with their names."""
        self._checkout, self._root = checkout, root
        self._places = {real: str(root / name) for real, name in linked.items()}
        self._places |= {str(checkout): str(root), checkout.as_uri(): root.as_uri()}
        self._places[str(root)] = str(root)  # it may be within the checkout
        choices = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        self._named = re.compile(rf"(?:(?<=-[IL])|(?<![\w.-]))(?:{choices})(?![\w.+@~-])")
        self._needles = [os.fsencode(place) for place in self._places]

    def text(self, words: str) -> str:
        return self._named.sub(lambda found: self._places[found[0]], words)

    def contents(self, data: bytes) -> bytes:
        """A binary file stays as it is, since a longer path would break it."""
        if script := re.match(rb"#!(/\S+)/", data):  # it may name the checkout through a link
            data = b"#!" + os.fsencode(self.path(os.fsdecode(script[1]))) + data[script.end(1) :]
        if not any(needle in data for needle in self._needles) or b"\0" in data:
            return data
        return os.fsencode(self.text(os.fsdecode(data)))

    def link(self, source: str, copy: Path) -> str:
        """Where the copy of a link should point."""
        written = os.readlink(source)
        named = os.path.normpath(os.path.join(os.path.dirname(source), written))
        moved = self.path(named)
        return written if os.path.normpath(copy.parent / written) == moved else moved

    def variables(self, environment: Mapping[str, str], links: Path) -> dict[str, str]:
        """Those to set. `links` is a folder for stand-ins of links such as `npm link` makes."""
        new = {
            name: self.text(value)
            for name, value in environment.items()
            if not name.startswith(_LEFT_ALONE)
        }
        for name in filter(new.get, _SEARCH_PATHS):
            folders = [self.path(folder) for folder in new[name].split(os.pathsep)]
            ahead = (each for folder in folders for each in self._overridden(folder, links))
            new[name] = os.pathsep.join(ahead)
        # An environment outside the checkout is not copied, so Python is redirected as it starts.
        new["PYTHONPATH"] = os.pathsep.join(filter(None, [str(IMPORT_HOOK), new.get("PYTHONPATH")]))
        new["GOSSIP_RELOCATED"] = f"{self._checkout}\n{self._root}\n{IMPORT_HOOK}"
        return {name: value for name, value in new.items() if environment.get(name) != value}

    def path(self, path: str) -> str:
        """Moved if it leads into the checkout, by whatever links."""
        if not os.path.isabs(path) or (moved := self.text(path)) != path:
            return self.text(path)
        real = os.path.realpath(path)
        return moved if (moved := self.text(real)) != real else path

    def is_inside(self, path: str) -> bool:
        """Whether it leads into the checkout or the workspace."""
        return Path(self.path(path)).is_relative_to(self._root)

    def _overridden(self, folder: str, links: Path) -> list[str]:
        """A folder of a search path, after one with those of its links that must be moved."""
        if not os.path.isabs(folder) or Path(folder).is_relative_to(self._root):
            return [folder]
        own = links / cache.name_for("path", folder) / os.path.basename(folder)
        for link, real in _links_in(folder):
            if (moved := self.text(real)) != real:
                stand_in = own / os.path.relpath(link, folder)
                stand_in.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    stand_in.symlink_to(moved)
        return [str(own), folder] if own.exists() else [folder]


def _links_in(folder: str) -> Iterator[tuple[str, str]]:
    """Those that lead out of it, with those of npm's scopes, each with its real path."""
    with suppress(OSError):
        links, scopes = _listed(folder, os.stat(folder).st_ctime_ns)
        yield from links
        for scope in scopes:
            yield from _links_in(scope)


@lru_cache(256)
def _listed(folder: str, changed: int) -> tuple[list[tuple[str, str]], list[str]]:
    """Following every link in /usr/bin would be half the cost of starting a check."""
    links, scopes = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_symlink():
                scopes += [entry.path] * entry.name.startswith("@")
            elif "/" in os.readlink(entry):
                links.append((entry.path, os.path.realpath(entry)))
    return links, scopes

"""The untracked files of a workspace: copies of the user's dependencies, and what `setup` made.

Each is recorded with its size and times. Whatever a worker or a check adds or alters is removed
before the next one starts, and only that is copied again.
"""

import json
import os
import stat
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path

from attrs import evolve

from gossip.actors import files
from gossip.actors.workspaces import cache, dependencies
from gossip.actors.workspaces.patch import Patch, listing
from gossip.actors.workspaces.relocation import HOOK_LOADER, Relocation
from gossip.actors.workspaces.repository import lineage

_FOLDER = "folder"
_MAX_REWRITTEN = 4 << 20
_STALE = ("node_modules/.cache", "node_modules/.vite")  # results for the user's own sources
_CLONED_FROM = 1 << 20  # on macOS, where cloning takes a process


class Extras:
    def __init__(self, root: Path, record: Path) -> None:
        self._root, self._record = root, record
        saved = json.loads(record.read_bytes()) if record.exists() else {}
        # By path: its own stamp, and that of what it is a copy of, or none if `setup` made it.
        self._held: dict[str, list[str]] = saved.get("held", {})
        self._brought: list[str] = saved.get("brought", [])
        self.outside: list[str] = saved.get("outside", [])  # what links and interpreters need
        self.prepared_for: str = saved.get("prepared_for", "")
        self._is_saved = True

    def is_given(self, path: str) -> bool:
        """Whether we put it there, so that it is no work of the worker's."""
        is_file = self._held.get(path, [_FOLDER])[0] != _FOLDER
        return is_file or any(at in self._brought for at in lineage(path))

    def explain(self, patch: Patch) -> Patch:
        """The patch, with a note of the edits that it lacks because they were made to copies."""
        edited = [
            path
            for top in filterfalse(dependencies.is_made_by_tools, self._brought)
            for path, stamp in _walk(self._root / top, top)
            if stamp not in (_FOLDER, self._held.get(path, [None])[0])
            if not any(map(dependencies.is_made_by_tools, lineage(path)))
        ]
        if not edited:
            return patch
        note = f"Left out, since they are among the untracked files provided: {listing(edited)}."
        return evolve(patch, heading=evolve(patch.heading, notes=(*patch.heading.notes, note)))

    def tidy(self, untracked: Iterable[str]) -> None:
        """Remove all that is not as it was recorded."""
        intact = {}
        for top in untracked:
            for path, stamp in _walk(self._root / top, top):
                if (held := self._held.get(path)) and held[0] == stamp:
                    intact[path] = held
                else:
                    cache.remove(self._root / path)
        if self._held.keys() - intact.keys():
            self.prepared_for, self._is_saved = "", False
        self._held = intact

    def bring(self, checkout: Path, tops: list[str], relocation: Relocation, born: int) -> None:
        """Make the copies agree with the user's, and remove all else.

        No copy is newer than `born`, when the tracked files were first written. So a tool that
        goes by times never takes the user's build for one of these sources.
        """
        root, held = self._root, self._held
        wanted: dict[str, tuple[str, str]] = {}
        for top in tops:
            source = os.path.realpath(checkout / top)  # a link would be written through
            is_placed = dependencies.is_real_folder(root, os.path.dirname(top))
            is_tracked = top not in held and os.path.lexists(root / top)
            if is_tracked or not (is_placed or self._make_folders(top)):
                continue
            for path, stamp in _walk(Path(source), top, _STALE):
                wanted[path] = stamp, source + path[len(top) :]
                if stamp == _FOLDER and path.endswith("/site-packages"):
                    loader = _stamp(HOOK_LOADER.stat()), str(HOOK_LOADER)
                    wanted[f"{path}/{HOOK_LOADER.name}"] = loader
        tops = [top for top in tops if top in wanted]
        folders = {at for top in tops for at in lineage(top)[:-1]}
        for path in [path for path in held if path not in folders]:
            if held[path][1] != wanted.get(path, [None])[0]:
                cache.remove(root / path)
                del held[path]
                self._is_saved = False
        for path, (stamp, source) in wanted.items():
            if path not in held:
                self._copy(source, root / path, relocation, born)
                held[path] = [_stamp(os.lstat(root / path)), stamp]
                self._is_saved = False
        self._is_saved &= tops == self._brought and not self.prepared_for
        self._brought, self.prepared_for = tops, ""

    def _make_folders(self, top: str) -> bool:
        """For a file within an ignored folder. False if a link or a file is in the way."""
        for at in lineage(top)[:-1]:
            if not os.path.lexists(self._root / at):
                (self._root / at).mkdir()
                self._held[at] = [_FOLDER, _FOLDER]
            elif not dependencies.is_real_folder(self._root, at):
                return False
        return True

    def adopt(self, untracked: Iterable[str], prepared_for: str) -> None:
        """Record what `setup` has left."""
        before, self._held = self._held, {}
        for top in untracked:
            for path, stamp in _walk(self._root / top, top):
                is_same = before.get(path, [None])[0] == stamp
                self._held[path] = before[path] if is_same else [stamp, ""]
                if not is_same:
                    self._note_outside(self._root / path)
            if dependencies.is_named(top) and top not in self._brought:
                self._brought = [*self._brought, top]
        self.prepared_for, self._is_saved = prepared_for, False

    def save(self) -> None:
        if not self._is_saved:
            saved = {
                "held": self._held,
                "brought": self._brought,
                "outside": self.outside,
                "prepared_for": self.prepared_for,
            }
            files.replace(self._record, [json.dumps(saved).encode()])
            self._is_saved = True

    def _copy(self, source: str, target: Path, relocation: Relocation, born: int) -> None:
        facts = os.lstat(source)
        if stat.S_ISDIR(facts.st_mode):
            target.mkdir()
            return
        if stat.S_ISLNK(facts.st_mode):
            target.symlink_to(relocation.link(source, target))
        else:
            modified = min(facts.st_mtime_ns, born)
            small = Path(source).read_bytes() if facts.st_size <= _MAX_REWRITTEN else b""
            if (rewritten := relocation.contents(small)) != small:
                target.write_bytes(rewritten)
                modified -= 2 * 10**9  # or Python would trust the bytecode of the original
            else:
                _clone(source, target, facts.st_size)
            target.chmod(stat.S_IMODE(facts.st_mode))
            os.utime(target, ns=(modified, modified))
        self._note_outside(target)

    def _note_outside(self, path: Path) -> None:
        """An environment's interpreter is elsewhere, and needs the rest of its installation."""
        if path.name == "python" and path.parent.name == "bin" and path.is_symlink():
            named = path.parent / path.readlink()
            for installation in (named.parent.parent, path.resolve().parent.parent):
                is_python = any(installation.glob("lib/p*/os.py"))
                if is_python and not installation.is_relative_to(self._root):
                    self.outside = sorted({*self.outside, str(installation)})


def fingerprint(checkout: Path, tops: list[str]) -> Iterator[str]:
    """Words that change whenever the user's copies do."""
    for top in tops:
        for path, stamp in _walk((checkout / top).resolve(), top, _STALE):
            yield f"{path} {stamp}"


def _walk(there: Path | str, path: str, skipped: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Each path with its stamp, folders first. The caller may remove what it was just given."""
    try:
        facts = os.lstat(there)
        is_special = stat.S_IFMT(facts.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
        if skipped and (is_special or path.endswith(skipped)):
            return
        yield path, _stamp(facts)
        names = os.listdir(there) if stat.S_ISDIR(facts.st_mode) else []
    except FileNotFoundError:
        return
    for name in names:
        yield from _walk(f"{there}/{name}", f"{path}/{name}", skipped)


def _stamp(facts: os.stat_result) -> str:
    if stat.S_ISDIR(facts.st_mode):
        return _FOLDER
    return f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"


def _clone(source: str, target: Path, size: int) -> None:
    """Copy-on-write where the file system has it. Python does that itself on Linux."""
    if sys.platform == "darwin" and size >= _CLONED_FROM:
        subprocess.run(["/bin/cp", "-c", source, target], check=True)
    else:
        Path(source).copy(target)

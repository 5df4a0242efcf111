"""From a worker's patch to a tree that is safe to commit. The patch is only ever data."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from attrs import evolve, frozen

from gossip.actors.client.home import cache_folder
from gossip.actors.programs.git import GitFailed
from gossip.actors.workspaces import dependencies
from gossip.actors.workspaces.export import Export
from gossip.actors.workspaces.patch import Patch, is_id, listing
from gossip.actors.workspaces.repository import (
    GITLINK,
    SYMLINK,
    Difference,
    Repository,
    joined,
    lineage,
    split,
)
from gossip.protocol import text
from gossip.protocol.errors import Refusal
from gossip.protocol.work.source import PATCH

_OUR_MARKER = re.compile(rb"^\+(<{7}|>{7}) [0-9a-f]{40}", re.MULTILINE)
_OF_THE_MACHINE = re.compile(r"No space left|quota exceeded|Read-only file|Permission denied")


class Unfit(Refusal):
    """A worker's change cannot be committed as it is. The words are a change request."""


@frozen
class Change:
    base: str  # the commit that was edited
    tree: str
    files: Mapping[str, str]  # A, D, M or T, by path
    notes: tuple[str, ...] = ()  # what was left out, and why
    objection: str = ""  # why it cannot land, though a worker can go on from it
    edits_submodules: bool = False  # those edits are not in `tree`
    unfixed: Change | None = None  # the worker's own, if this includes fixes of the user's


class Changes:
    def __init__(self, repository: Repository) -> None:
        self._repository, self.export = repository, Export(repository)

    def between(self, base: str, tree: str, notes: tuple[str, ...] = ()) -> Change:
        found = self._repository.differences(base, tree)
        return Change(base, tree, {path: each.status for path, each in found.items()}, notes)

    def without(self, change: Change, paths: Iterable[str]) -> Change:
        found = self._repository.differences(change.base, change.tree)
        undone = {path: found[path].old for path in paths if path in found}
        tree = self._repository.edited(change.tree, undone) if undone else change.tree
        files = {path: status for path, status in change.files.items() if path not in undone}
        return evolve(change, tree=tree, files=files)

    def onto(self, change: Change, target: str) -> tuple[str, tuple[str, ...]]:
        """A commit's or a tree's files with a change made to them, and the paths that conflict."""
        if change.base == target:
            return change.tree, ()
        return self._repository.merge(change.base, target, change.tree)

    def take(self, patch: Patch, base: str) -> Change:
        """Raises `Unfit` if it does not apply."""
        repository, heading = self._repository, patch.heading
        notes = [text.line(note, 2000) for note in heading.notes[:8]]
        if not patch.diff:
            return Change(base, repository.resolve(f"{base}^{{tree}}"), {}, tuple(notes))
        submodules = repository.gitlinks(base)
        inside = self._in_submodules(patch, submodules)
        if heading.tree or not repository.checkout:
            is_whole = heading.base == base and is_id(heading.tree)  # git may have it already
            known = is_whole and repository.resolve(f"{heading.tree}^{{tree}}")
            tree = known or self._apply(patch, base, submodules)
        else:
            sent = self.export.tree(base)
            tree = self._filter(base, sent, self._apply(patch, sent, submodules), notes)
        found = repository.differences(base, tree)
        unsafe = {
            "merging would replace ignored files": self._harmful(found),
            "these links lead only to folders of this machine": self._local_links(found),
        }
        notes += [
            f"Left out, since {why}: {listing(them)}." for why, them in unsafe.items() if them
        ]
        harmful = [*them for them in unsafe.values()]
        files = {path: each.status for path, each in found.items()}
        objection = self._objection(patch, inside) or self._exposed(tree, found)
        change = Change(base, tree, files, tuple(notes), objection, bool(inside))
        return self.without(change, harmful) if harmful else change

    def _in_submodules(self, patch: Patch, submodules: Collection[str]) -> list[str]:
        if not submodules:
            return []
        counted = split(self._git_apply(patch, "--numstat", "-z"))
        paths = (line.split("\t", 2)[-1] for line in counted)
        return [path for path in paths if any(at in submodules for at in lineage(path)[:-1])]

    def _apply(self, patch: Patch, tree: str, submodules: Collection[str]) -> str:
        skipped = [f"--exclude={dependencies.literal(path)}/*" for path in submodules]
        with self._repository.index_of(tree) as index:
            self._git_apply(patch, "--cached", "--3way", *skipped, index=index)
            return self._repository.word("write-tree", index=index)

    def _git_apply(self, patch: Patch, *options: str, index: Path | None = None) -> bytes:
        try:
            words = "apply", "--whitespace=nowarn", *options
            return self._repository.git(*words, index=index, stdin=patch.diff)
        except GitFailed as error:
            if _OF_THE_MACHINE.search(str(error)):
                raise
            raise Unfit(f"Your {PATCH} does not apply to the run's branch.\n{error}") from None

    def _filter(self, base: str, sent: str, edited: str, notes: list[str]) -> str:
        """Add plain files as the user's own `git add` would, with their filters and excludes."""
        repository = self._repository
        found = repository.differences(sent, edited)
        if nested := [path for path, each in found.items() if each.new.mode == GITLINK]:
            raise Unfit(
                f"Your {PATCH} has a link to a repository for the files of {listing(nested)}."
            )
        added = {path for path, each in found.items() if each.status == "A"}
        if withheld := added.intersection(repository.differences(sent, base)):
            raise Unfit(f"You cannot replace files that were withheld: {listing(withheld)}.")
        written = [path for path, each in found.items() if each.status != "D"]
        with repository.index_of(edited) as plain, repository.index_of(base) as index:
            (folder := plain.with_name("files")).mkdir()
            rules = split(
                repository.git("ls-files", "-z", ".gitignore", "*/.gitignore", index=plain)
            )
            off = [f"{key}=" for key in repository.filters]
            off += [f"{key.rpartition('.')[0]}.required=false" for key in repository.filters]
            words = "checkout-index", "-fz", "--stdin"
            repository.git(
                *words, tree=folder, index=plain, stdin=joined({*written, *rules}), settings=off
            )
            if ignored := _ignored(repository, added, folder):
                notes.append(f"Left out, since git ignores them: {listing(ignored)}.")
            repository.put(index, {path: it.new for path, it in found.items() if it.status == "D"})
            kept = joined(path for path in written if path not in ignored)
            words = "update-index", "--add", "--replace"
            repository.git(*words, "-z", "--stdin", tree=folder, index=index, stdin=kept)
            return repository.word("write-tree", index=index)

    def _harmful(self, found: Mapping[str, Difference]) -> list[str]:
        """`git merge` overwrites an ignored file, or a whole ignored folder, without a word."""
        repository, checkout = self._repository, self._repository.checkout
        if checkout is None:
            return []
        new = [path for path, each in found.items() if each.status == "A"]
        in_the_way = {path: at for path in new if (at := _in_the_way(checkout, path))}
        links = [path for path in new if found[path].new.mode == SYMLINK]
        # `node_modules/` does not match a link, and the user may install there before merging.
        as_folders = _ignored(repository, (f"{path}/" for path in links if path not in in_the_way))
        harmful = [
            path for path in links if f"{path}/" in as_folders or dependencies.is_named(path)
        ]
        if in_the_way:
            ignored = {path.rstrip("/").casefold() for path in dependencies.ignored(repository)}
            holding = {at for path in ignored for at in lineage(path)}
            for path, at in in_the_way.items():
                if at.casefold() in holding or ignored.intersection(lineage(at.casefold())):
                    harmful.append(path)
        return sorted(set(harmful))

    def _local_links(self, found: Mapping[str, Difference]) -> list[str]:
        """Through one, a check would see the user's checkout or the worker's ignored files."""
        if not (checkout := self._repository.checkout):
            return []
        links = {path: each.new.id for path, each in found.items() if each.new.mode == SYMLINK}
        targets = {
            path: self._repository.word("cat-file", "blob", id) for path, id in links.items()
        }
        places = checkout, Path(cache_folder()).resolve()
        return [path for path, to in targets.items() if any(map(Path(to).is_relative_to, places))]

    def _objection(self, patch: Patch, in_submodules: list[str]) -> str:
        if in_submodules:
            return (
                "A run cannot commit to a submodule, which is another repository. Your edits to "
                f"{listing(in_submodules)} are kept for the owner. Return a change without them, "
                "and say why they are needed."
            )
        if _OUR_MARKER.search(patch.diff):
            return "Your change still has conflict markers (<<<<<<<). Resolve each conflict."
        return ""

    def _exposed(self, tree: str, found: Mapping[str, Difference]) -> str:
        repository = self._repository
        rules = {p: it.old for p, it in found.items() if os.path.basename(p) == ".gitattributes"}
        if not rules:
            return ""
        was, now = map(repository.decrypted, (repository.edited(tree, rules), tree))
        lost = [path for path, filter in was.items() if now.get(path) != filter]
        if not lost:
            return ""
        return f"Restore .gitattributes, or these are committed unfiltered: {listing(lost)}."


def _ignored(repository: Repository, paths: Iterable[str], tree: Path | None = None) -> set[str]:
    if not (asked := joined(f"./{path}" for path in paths)):
        return set()
    words = "check-ignore", "--no-index", "-z", "--stdin"
    return {path[2:] for path in split(repository.git(*words, tree=tree, stdin=asked, allowed=[1]))}


def _in_the_way(checkout: Path, path: str) -> str:
    """What a new file would replace: whatever has its name, or a file where it needs a folder."""
    for at in lineage(path):
        there = checkout / at
        if not os.path.lexists(there):
            break
        if at == path or there.is_symlink() or not there.is_dir():
            return at
    return ""

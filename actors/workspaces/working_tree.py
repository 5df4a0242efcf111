"""A workspace's tracked files: moving them to a commit, and collecting what was done to them."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from attrs import frozen

from gossip.actors.workspaces import cache, dependencies
from gossip.actors.workspaces.patch import Heading, Patch, listing
from gossip.actors.workspaces.repository import Entry, Repository, joined, lineage, split


@frozen
class WorkingTree:
    repository: Repository
    root: Path
    index: Path
    commit: str
    prefix: str = ""  # of a submodule: its path and a slash

    def family(self) -> Iterator[WorkingTree]:
        """Itself, and then each submodule that the user has checked out."""
        yield self
        for path, commit in self.repository.gitlinks(self.commit).items():
            if submodule := self.repository.submodule(path):
                prefix = f"{self.prefix}{path}/"
                index = self.index.with_name(cache.name_for("index", prefix))
                yield from WorkingTree(submodule, self.root / path, index, commit, prefix).family()

    def reset(self, tree: str = "") -> None:
        """Write only the files that differ from the commit, or from another tree."""
        self.index.with_suffix(".lock").unlink(missing_ok=True)  # a killed git's
        self._git("read-tree", "--reset", "-u", tree or self.commit)
        for path in self._unfilled():
            cache.remove(self.root / path)
            (self.root / path).mkdir()

    def untracked(self) -> list[str]:
        """Ignored or not. A folder stands for all that is in it."""
        listed = split(self._git("ls-files", "-z", "-o", "--directory"))
        return [self.prefix + path.rstrip("/") for path in listed]

    def collect(self, base: str, turn: int, is_given: Callable[[str], bool]) -> Patch:
        """All that differs from the commit, but for the untracked files that were put there."""
        diffs, trees, unfilled = [], [], []
        ignored: list[str] = []
        for each in self.family():
            if dependencies.is_real_folder(self.root, each.prefix):
                trees.append(each._write_tree(is_given, ignored))
                diffs.append(each.repository.patch(each.commit, trees[-1], each.prefix))
                unfilled += [each.prefix + p for p in each._unfilled() if os.listdir(each.root / p)]
        reasons = {"git ignores them": ignored, "these submodules are not checked out": unfilled}
        notes = (
            f"Left out, since {why}: {listing(them)}." for why, them in reasons.items() if them
        )
        filtered = trees[0] if self.repository.checkout else ""
        return Patch(Heading(base, turn, filtered, tuple(notes)), b"".join(diffs))

    def _write_tree(self, is_given: Callable[[str], bool], ignored: list[str]) -> str:
        self.index.with_suffix(".lock").unlink(missing_ok=True)
        submodules = self.repository.gitlinks(self.commit)
        changed, placeholders = set[str](), set[str]()
        while True:
            listed = split(self._git("ls-files", "-zt", "-m", "-o", "--exclude-standard"))
            changed |= {line[2:] for line in listed if line[0] != "?"}
            new = {line[2:] for line in listed if line[0] == "?"}
            new = {path for path in new if not is_given(self.prefix + path.rstrip("/"))}
            # Git lists a nested repository as one folder, until the index has a path within it.
            if not (
                nested := {f"{path}.gossip" for path in new if path.endswith("/")} - placeholders
            ):
                break
            placeholders |= nested
            empty = self.repository.word("hash-object", "-w", "--stdin")
            self.repository.put(self.index, dict.fromkeys(nested, Entry("100644", empty)))
        changed -= {path for path in submodules if dependencies.is_real_folder(self.root, path)}
        gone = {path for path in changed if not self._is_file(path)}
        for paths, how in (
            (gone, ["--force-remove"]),
            (changed - gone | new, ["--add", "--replace"]),
        ):
            if paths:
                self._git("update-index", *how, "-z", "--stdin", stdin=joined(sorted(paths)))
        for path in self.untracked():
            if not is_given(path) and self._is_work(path):
                ignored.append(path)
        return self.repository.word("write-tree", index=self.index)

    def _is_work(self, path: str) -> bool:
        """Whether an ignored path may hold something that a person would miss."""
        if dependencies.is_made_by_tools(path):
            return False
        there = self.root / path.removeprefix(self.prefix)
        if there.is_symlink() or not there.is_dir():
            return True
        return any(self._is_work(f"{path}/{name}") for name in os.listdir(there))

    def _is_file(self, path: str) -> bool:
        there = self.root / path
        is_reached = dependencies.is_real_folder(self.root, "".join(lineage(path)[-2:-1]))
        return is_reached and (there.is_symlink() or there.is_file())

    def _unfilled(self) -> list[str]:
        return [
            path
            for path in self.repository.gitlinks(self.commit)
            if not self.repository.submodule(path) and dependencies.is_real_folder(self.root, path)
        ]

    def _git(self, *words: str, stdin: bytes = b"") -> bytes:
        return self.repository.git(*words, tree=self.root, index=self.index, stdin=stdin)

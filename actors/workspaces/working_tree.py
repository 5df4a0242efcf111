"""A workspace's tracked files: moving them to a commit, and collecting what was done to them.

In a large repository the cost is in looking at every file, and in writing the index. So each step
looks once, and gives git only the paths that differ.
"""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from gossip.actors.confinement.secrets import Secrets
from gossip.actors.workspaces import cache, dependencies
from gossip.actors.workspaces.patch import Heading, Patch, listing
from gossip.actors.workspaces.relocation import Relocation
from gossip.actors.workspaces.repository import Entry, Repository, joined, lineage, split

_FEW = 100  # git matches each named path against the whole index, so more are not named
_LARGE_INDEX = 200_000  # bytes, or some 2,500 files
_CLOCK_STEP = 2  # seconds, on the coarsest file systems
_THIS_PROCESS = os.urandom(8).hex()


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

    def reset(self, tree: str = "") -> list[str]:
        """Make the tracked files those of the commit, or of another tree. Returns the untracked.

        Those are ignored or not, and a folder stands for all that is in it.
        """
        tree = tree or self.commit
        self._beside("lock").unlink(missing_ok=True)  # a killed git's
        modified, untracked = self._recall() or self._scan_all()
        words = "diff-index", "--cached", "--name-status", "-z", "--no-renames", tree, "--"
        listed = split(self._git(*words)) if self.index.exists() else None
        moved = dict(zip(listed[1::2], listed[::2], strict=True)) if listed else {}
        if listed is None or len(modified | moved.keys()) > _FEW:
            self._git("read-tree", "--reset", "-u", tree)
        elif paths := modified | moved.keys():
            self._git("restore", "-q", "--staged", "--worktree", f"--source={tree}", *_only(paths))
        tops = {path.rstrip("/") for path in untracked}
        is_overlaid = any(tops.intersection(lineage(path)) for path in modified | moved.keys())
        if listed is None or is_overlaid or "A" in moved.values():  # A: it has just been removed
            tops = {path.rstrip("/") for path in self._scan("-o", "--directory")[1]}
        for path in self._unfilled():
            cache.remove(self.root / path)
            (self.root / path).mkdir()
        return [self.prefix + path for path in (*tops, *self._unlisted(tree))]

    def redirect(self, links: Iterable[str]) -> None:
        """Make tracked links that lead into the user's checkout lead here. That is no edit.

        It is for the top of a family, and its submodules' links too.
        """
        for path in links:
            if (link := self.root / path).is_symlink() and self._is_file(path):
                if (moved := self._relocated(target := os.readlink(link))) != target:
                    link.unlink()
                    link.symlink_to(moved)

    def collect(
        self, base: str, turn: int, is_given: Callable[[str], bool], secrets: Secrets | None = None
    ) -> Patch:
        """All that differs from the commit, but for the untracked files that were put there."""
        diffs, trees, unfilled = [], [], []
        ignored: list[str] = []
        for each in self.family():
            if dependencies.is_real_folder(self.root, each.prefix):
                left = each._stage(is_given, secrets)
                ignored += [each.prefix + path for path in left if each._is_work(path, is_given)]
                trees.append(each.repository.word("write-tree", index=each.index))
                diffs.append(each.repository.patch(each.commit, trees[-1], each.prefix))
                unfilled += [each.prefix + p for p in each._unfilled() if os.listdir(each.root / p)]
        reasons = {"git ignores them": ignored, "these submodules are not checked out": unfilled}
        notes = (
            f"Left out, since {why}: {listing(them)}." for why, them in reasons.items() if them
        )
        filtered = trees[0] if self.repository.checkout else ""
        return Patch(Heading(base, turn, filtered, tuple(notes)), b"".join(diffs))

    def rest(self) -> None:
        """Nothing will touch it between `collect` and the next `reset`, which need not look."""
        for each in self.family():
            with suppress(FileNotFoundError):
                each._beside("seen").rename(each._beside("resting"))

    def look_ahead(self) -> None:
        """Look now at what its last user did, so that the next `reset` need not."""
        for each in self.family():
            if dependencies.is_real_folder(self.root.parent, f"{self.root.name}/{each.prefix}"):
                each._remember("resting", *each._scan_all())

    def _remember(self, name: str, modified: set[str], untracked: set[str]) -> None:
        self._beside(name).unlink(missing_ok=True)
        with self._beside(name).open("x") as file:
            json.dump([_THIS_PROCESS, [*modified], [*untracked]], file)

    def _stage(self, is_given: Callable[[str], bool], secrets: Secrets | None) -> list[str]:
        """Put the edits in the index. Returns the new paths that git ignores."""

        def made(paths: Iterable[str]) -> set[str]:
            return {path for path in paths if not is_given(self.prefix + path.rstrip("/"))}

        self._beside("lock").unlink(missing_ok=True)
        changed, untracked = self._scan_all()
        tops, new, placeholders = made(untracked), set[str](), set[str]()
        while tops:
            new = made(self._scan("-o", "--exclude-standard", *_only(tops))[1])
            # Git lists a nested repository as one folder, until the index has a path within it.
            nested = {f"{path}.gossip" for path in new if path.endswith("/")} - placeholders
            if not nested:
                break
            placeholders |= nested
            empty = self.repository.word("hash-object", "-w", "--stdin")
            self.repository.put(self.index, dict.fromkeys(nested, Entry("100644", empty)))
        submodules = self.repository.gitlinks(self.commit)
        changed -= {path for path in submodules if dependencies.is_real_folder(self.root, path)}
        changed -= {*filter(self._is_redirected, changed)}
        gone = {path for path in changed | placeholders if not self._is_file(path)}
        if gone:
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
        if written := changed - gone | new:
            if secrets:  # now, so that git never stores them
                secrets.scrub_files(self.root.resolve() / path for path in written)
            self._git("update-index", "--add", "--replace", "-z", "--stdin", stdin=joined(written))
        # A folder in the place of a tracked file is listed only once that has left the index.
        if any((self.root / path).is_dir(follow_symlinks=False) for path in gone):
            return self._stage(is_given, secrets)
        untracked -= new
        if gone or any(path.endswith("/") for path in tops if new):
            untracked = self._scan("-o", "--directory")[1]
        self._remember("seen", set(), untracked)
        return [path.rstrip("/") for path in made(untracked)]

    def _is_redirected(self, path: str) -> bool:
        link = self.root / path
        if not link.is_symlink() or not link.readlink().is_relative_to(self._top_of(self.root)):
            return False
        blob = self.repository.resolve(f"{self.commit}:{path}")
        was = blob and self.repository.word("cat-file", "-p", blob)
        return "\0" not in was and self._relocated(was) == os.readlink(link)

    def _relocated(self, target: str) -> str:
        checkout = self.repository.checkout
        if not checkout or not os.path.isabs(target):
            return target
        return Relocation(self._top_of(checkout), self._top_of(self.root)).path(target)

    def _top_of(self, folder: Path) -> Path:
        """The superproject's folder, given this tree's."""
        return [folder, *folder.parents][self.prefix.count("/")]

    def _recall(self) -> tuple[set[str], set[str]] | None:
        """What `rest` or `look_ahead` left. Another process's may be from before a power cut."""
        resting = self._beside("resting")
        with suppress(FileNotFoundError, ValueError):
            said = resting.read_bytes()
            resting.unlink()
            writer, modified, untracked = json.loads(said)
            return (set(modified), set(untracked)) if writer == _THIS_PROCESS else None
        return None

    def _scan_all(self) -> tuple[set[str], set[str]]:
        """Git looks at files and then at folders, so in a large tree two do that side by side."""
        if not self.index.exists() or self.index.stat().st_size < _LARGE_INDEX:
            return self._scan("-m", "-o", "--directory")
        with ThreadPoolExecutor(1) as other:
            untracked = other.submit(self._scan, "-o", "--directory")
            return self._scan("-m")[0], untracked.result()[1]

    def _scan(self, *options: str) -> tuple[set[str], set[str]]:
        """The modified paths, and the untracked."""
        listed = split(self._git("ls-files", "-z", "-t", *options))
        others = {line[2:] for line in listed if line[0] == "?"}
        return {line[2:] for line in listed if line[0] != "?"}, others

    def _unlisted(self, tree: str) -> Iterator[str]:
        """Git lists no pipe or socket, and no `.git` within a tracked folder."""
        marker = self._beside("swept")
        since = marker.stat().st_mtime - _CLOCK_STEP if marker.exists() else 0
        marker.touch()
        for folder in ("", *(f"{path}/" for path in self.repository.folders(tree))):
            if os.lstat(there := f"{self.root}/{folder}").st_ctime >= since:
                with os.scandir(there) as entries:
                    for entry in entries:
                        is_listed = entry.is_symlink() or entry.is_file() or entry.is_dir()
                        if not is_listed or (folder and entry.name == ".git"):
                            yield folder + entry.name

    def _is_work(self, path: str, is_given: Callable[[str], bool]) -> bool:
        """Whether an ignored path may hold something that a person would miss."""
        if dependencies.is_made_by_tools(path) or is_given(self.prefix + path):
            return False
        if not (self.root / path).is_dir(follow_symlinks=False):
            return True
        return any(
            self._is_work(f"{path}/{name}", is_given) for name in os.listdir(self.root / path)
        )

    def _is_file(self, path: str) -> bool:
        there = self.root / path
        is_reached = dependencies.is_real_folder(self.root, os.path.dirname(path))
        return is_reached and (there.is_symlink() or there.is_file())

    def _unfilled(self) -> list[str]:
        return [
            path
            for path in self.repository.gitlinks(self.commit)
            if not self.repository.submodule(path) and dependencies.is_real_folder(self.root, path)
        ]

    def _beside(self, ending: str) -> Path:
        return Path(f"{self.index}.{ending}")

    def _git(self, *words: str, stdin: bytes = b"") -> bytes:
        return self.repository.git(*words, tree=self.root, index=self.index, stdin=stdin)


def _only(paths: Collection[str]) -> list[str]:
    """Words that limit a command to some paths, if they are few."""
    return ["--", *(f":(literal){p.rstrip('/')}" for p in paths)] if len(paths) <= _FEW else []

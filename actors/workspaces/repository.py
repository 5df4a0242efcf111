"""The repository that turns files into commits: the user's own, or a remote worker's mirror.

Git always runs with this repository's settings and an index of ours, whatever folder it works on.
So the user's filters and excludes apply, and a workspace's own `.git` is never read.
"""

import json
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

from attrs import frozen

from gossip.actors.programs.git import git, word
from gossip.actors.workspaces import cache

GITLINK, SYMLINK, FOLDER, ABSENT = "160000", "120000", "040000", "000000"
NOBODY = frozendict(
    {
        "GIT_AUTHOR_NAME": "gossip",
        "GIT_AUTHOR_EMAIL": "gossip@gossip.invalid",
        "GIT_COMMITTER_NAME": "gossip",
        "GIT_COMMITTER_EMAIL": "gossip@gossip.invalid",
    }
)
TIMELESS = NOBODY | {"GIT_AUTHOR_DATE": "@0 +0000", "GIT_COMMITTER_DATE": "@0 +0000"}
# These describe the user's own working tree and index, or would let an edit go unseen.
_OVERRIDES = (
    *("core.bare=false", "core.sparseCheckout=false", "index.sparse=false"),
    *("core.splitIndex=false", "core.untrackedCache=false", "submodule.recurse=false"),
    *("core.ignoreStat=false", "core.trustctime=true", "core.checkStat=default"),
    *("core.safecrlf=false", "apply.ignoreWhitespace=no", "diff.ignoreSubmodules=none"),
    *("index.skipHash=true", "lfs.skipDownloadErrors=true", "i18n.commitEncoding=UTF-8"),
)


@frozen
class Entry:
    """What a tree holds at one path."""

    mode: str
    id: str


@frozen
class Difference:
    status: str  # A, D, M or T
    old: Entry
    new: Entry


class Repository:
    def __init__(self, git_dir: Path, checkout: Path | None, private: Path | None = None) -> None:
        """A mirror has no checkout. With `private`, all that git writes goes in that folder."""
        self.git_dir, self.checkout, self._private = git_dir, checkout, private
        # Each is asked only of ids, whose answers never change.
        self._outline, self._differences = (
            lru_cache(32)(self._outline_of),
            lru_cache(32)(self._diff),
        )
        self._last_outline: tuple[str, dict[str, Entry]] | None = None
        self._submodules: dict[str, Repository] = {}

    @classmethod
    def at(cls, checkout: Path, private: Path | None = None) -> Repository:
        return cls(Path(word(checkout, "rev-parse", "--absolute-git-dir")), checkout, private)

    @cached_property
    def common_dir(self) -> Path:
        """What all the worktrees of a repository share."""
        pointer = self.git_dir / "commondir"
        shared = os.fsdecode(pointer.read_bytes()).strip() if pointer.exists() else "."
        return (self.git_dir / shared).resolve()

    @cached_property
    def config(self) -> dict[str, str]:
        listed = git(self.checkout or self.git_dir, "config", "-lz", env=self._located)
        pairs = (item.partition("\n") for item in split(listed))
        return {key: value if has_value else "true" for key, has_value, value in pairs}

    @cached_property
    def filters(self) -> dict[str, str]:
        """Each filter's commands, by their keys in the config."""
        return {
            key: command
            for key, command in self.config.items()
            if self.checkout and command and key.startswith("filter.")
            if key.endswith((".clean", ".smudge", ".process"))
        }

    def git(
        self,
        *words: str,
        tree: Path | None = None,
        index: Path | None = None,
        stdin: bytes = b"",
        env: Mapping[str, str] = frozendict(),
        settings: Sequence[str] = (),
        allowed: Sequence[int] = (),
    ) -> bytes:
        folder = tree or self.checkout or self.git_dir
        located = self._located | {"GIT_WORK_TREE": str(folder)}
        # Many commands read an index that they do not need, so by default there is none.
        located["GIT_INDEX_FILE"] = str(index or self.git_dir / "no-index")
        located |= self.writing_to(self._private / "objects") if self._private else {}
        chosen = [*_OVERRIDES, *(self._filters_at_home if tree else ()), *settings]
        return git(
            folder, *words, stdin=stdin, env={**located, **env}, settings=chosen, allowed=allowed
        )

    def word(self, *words: str, index: Path | None = None, allowed: Sequence[int] = ()) -> str:
        return os.fsdecode(self.git(*words, index=index, allowed=allowed)).strip()

    def writing_to(self, objects: Path) -> dict[str, str]:
        """Variables with which git reads this repository, and puts new objects in a folder."""
        (objects / "pack").mkdir(parents=True, exist_ok=True)
        read = [self.common_dir, *filter(None, [self._private])]
        quoted = (json.dumps(str(folder / "objects"), ensure_ascii=False) for folder in read)
        return {
            "GIT_OBJECT_DIRECTORY": str(objects),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(quoted),
        }

    def resolve(self, name: str) -> str:
        """An object's id, or nothing if there is no such object."""
        return self.word("rev-parse", "-q", "--verify", "--end-of-options", name, allowed=[1])

    def is_ancestor(self, old: str, new: str) -> bool:
        return old == new or not self.word("rev-list", "-1", old, f"^{new}", "--")

    def commit(
        self, tree: str, *parents: str, message: str = "", by: Mapping[str, str] = TIMELESS
    ) -> str:
        words = [word for parent in parents for word in ("-p", parent)]
        said = message.replace("\0", "").encode(errors="replace")
        made = self.git("commit-tree", "--no-gpg-sign", *words, tree, stdin=said, env=by)
        return made.decode().strip()

    def merge(self, base: str, ours: str, theirs: str) -> tuple[str, tuple[str, ...]]:
        """Of two trees that began as a commit: both together, and the paths that conflict."""
        return self.merge_commits(
            *(self.commit(f"{side}^{{tree}}", base) for side in (ours, theirs))
        )

    def merge_commits(self, *sides: str) -> tuple[str, tuple[str, ...]]:
        words = ["--write-tree", "--name-only", "--no-messages", "--allow-unrelated-histories"]
        # Git cannot place a new file in a renamed folder without asking, so it stays where it is.
        settings = ["merge.directoryRenames=false"]
        said = self.git("merge-tree", "-z", *words, *sides, settings=settings, allowed=[1])
        tree, *conflicts = split(said)
        return tree, tuple(conflicts)

    def differences(self, old: str, new: str) -> dict[str, Difference]:
        found = self._differences(old, new) if old != new else ()
        return {path: it for path, it in found if FOLDER not in (it.old.mode, it.new.mode)}

    def _diff(self, old: str, new: str) -> list[tuple[str, Difference]]:
        """With the folders. One that replaces a file comes beside it, under the same path."""
        listed = split(self.git("diff-tree", "-r", "-t", "-z", "--no-renames", old, new, "--"))
        found = []
        for line, path in zip(listed[::2], listed[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, status = line[1:].split()
            sides = Entry(old_mode, old_id), Entry(new_mode, new_id)
            found.append((path, Difference(status, *sides)))
        return found

    def _outline_of(self, tree: str) -> dict[str, Entry]:
        """Its folders and submodules. Going from the last one spares reading every folder."""
        if not (last := self._last_outline):
            outline = self.entries(tree, "-d")
        else:
            moved, kinds = self._differences(last[0], tree), (FOLDER, GITLINK)
            gone = {path for path, it in moved if it.old.mode in kinds}
            outline = {path: it for path, it in last[1].items() if path not in gone}
            outline |= {path: it.new for path, it in moved if it.new.mode in kinds}
        self._last_outline = tree, outline
        return outline

    def patch(self, old: str, new: str, prefix: str = "") -> bytes:
        sides = f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"
        return self.git("diff-tree", "-r", "--binary", "--full-index", *sides, old, new, "--")

    def entries(self, tree: str, *options: str) -> dict[str, Entry]:
        lines = (line.partition("\t") for line in split(self.git("ls-tree", "-rz", *options, tree)))
        return {path: Entry(*facts.split()[::2]) for facts, _, path in lines}

    def gitlinks(self, tree: str) -> dict[str, str]:
        """Each submodule's commit, by its path."""
        return {path: it.id for path, it in self._outline(tree).items() if it.mode == GITLINK}

    def links(self, tree: str) -> list[str]:
        return [path for path, it in self.entries(tree).items() if it.mode == SYMLINK]

    def folders(self, tree: str) -> list[str]:
        return [path for path, it in self._outline(tree).items() if it.mode != GITLINK]

    def submodule(self, path: str) -> Repository | None:
        """None unless the user has checked it out."""
        if not self.checkout or not (self.checkout / path / ".git").exists():
            return None
        if path not in self._submodules:
            self._submodules[path] = Repository.at(self.checkout / path, self._private)
        return self._submodules[path]

    @contextmanager
    def index_of(self, tree: str) -> Iterator[Path]:
        """A temporary index, alone in a scratch folder."""
        with cache.scratch(self._private and self._private / "scratch") as folder:
            self.git("read-tree", tree, index=folder / "index")
            yield folder / "index"

    def put(self, index: Path, entries: Mapping[str, Entry]) -> None:
        ordered = sorted(entries.items(), key=lambda item: item[1].mode != ABSENT)
        lines = joined(f"{entry.mode} {entry.id}\t{path}" for path, entry in ordered)
        self.git("update-index", "-z", "--index-info", index=index, stdin=lines)

    def edited(self, tree: str, entries: Mapping[str, Entry]) -> str:
        """A tree with some paths set, or removed if their mode is `ABSENT`."""
        with self.index_of(tree) as index:
            self.put(index, entries)
            return self.word("write-tree", index=index)

    def filter_names(self, index: Path, paths: Iterable[str]) -> dict[str, str]:
        """The filter of each path that has one, by the attributes in an index."""
        words = "check-attr", "--cached", "-z", "--stdin", "filter"
        listed = split(self.git(*words, index=index, stdin=joined(paths)))
        named = zip(listed[::3], listed[2::3], strict=True)
        return {path: name for path, name in named if name not in ("unspecified", "unset", "set")}

    def decrypted(self, tree: str) -> dict[str, str]:
        """The filter of each file that may be decrypted as it is checked out."""
        if not any(
            self._decrypts(key.rpartition(".")[0].removeprefix("filter.")) for key in self.filters
        ):
            return {}
        with self.index_of(tree) as index:
            named = self.filter_names(index, self.entries(tree))
        return {path: name for path, name in named.items() if self._decrypts(name)}

    def _decrypts(self, filter: str) -> bool:
        """Whether a filter may: any that changes a file on its way out, but for LFS."""
        commands = (self.filters.get(f"filter.{filter}.{way}") for way in ("smudge", "process"))
        return filter != "lfs" and any(command not in (None, "cat") for command in commands)

    @property
    def _located(self) -> dict[str, str]:
        return {"GIT_DIR": str(self.git_dir), "GIT_OPTIONAL_LOCKS": "0"}

    @cached_property
    def _filters_at_home(self) -> list[str]:
        """A filter may be a script of the repository's, and the worker's copy must not run.

        LFS is no such script, and looks for the file in its current folder.
        """
        home = shlex.quote(str(self.checkout)).replace("%", "%%")
        return [
            f"{key}=cd {home} && unset GIT_WORK_TREE GIT_INDEX_FILE && {command}"
            for key, command in self.filters.items()
            if not key.startswith("filter.lfs.")
        ]


def split(listed: bytes) -> list[str]:
    return os.fsdecode(listed).split("\0")[:-1]


def joined(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


def lineage(path: str) -> list[str]:
    """A path's folders, outermost first, and then itself."""
    parts = path.rstrip("/").split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]

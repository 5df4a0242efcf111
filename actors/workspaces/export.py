"""What a worker on another machine is given: files, with no history and nothing decrypted.

The run's commits become a chain of snapshots, each in a bundle that holds only what is new. So
that a brief names few bundles, every 16 of one length are replaced by a longer one.
"""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from gossip.actors import files
from gossip.actors.programs.git import git
from gossip.actors.workspaces import cache
from gossip.actors.workspaces.patch import is_id
from gossip.actors.workspaces.repository import ABSENT, Entry, Repository, joined
from gossip.protocol.errors import Refusal

_FANOUT = 16
_LFS_SENT = 8 << 20  # a larger file goes as its pointer
_POINTER = re.compile(rb"^(\w+) blob \d+\nversion \S+\n(?:.+\n)*?size (\d+)\n", re.MULTILINE)


class Export:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._trees: dict[str, str] = {}
        self._snapshots: dict[tuple[str, str], str] = {}
        self._contents: dict[str, str] = {}  # blobs, by those of their LFS pointers

    def tree(self, commit: str) -> str:
        """A commit's files, with those of submodules and LFS, and without any that is encrypted."""
        if commit not in self._trees:
            edits = self._filtered(commit) | self._submodules(commit)
            whole = self._repository.resolve(f"{commit}^{{tree}}")
            self._trees[commit] = self._repository.edited(whole, edits) if edits else whole
        return self._trees[commit]

    def bundles(
        self, start: str, tip: str, sent: Collection[str], record: Path, put: Callable[[Path], str]
    ) -> list[str]:
        """Blobs that reach the tip. `record` remembers which snapshot each of `sent` holds."""
        words = "rev-list", "--first-parent", "--reverse", tip, f"^{start}", "--"
        commits = [start, *(self._repository.word(*words).split() or [tip] * (tip != start))]
        known: dict[str, str] = json.loads(record.read_bytes()) if record.exists() else {}
        blobs, parent = {}, ""
        for count in milestones(len(commits) - 1):
            snapshot = self.snapshot(commits[count], parent)
            is_sent = known.get(snapshot, "") in sent
            blobs[snapshot] = known[snapshot] if is_sent else self._bundle(snapshot, parent, put)
            parent = snapshot
        files.replace(record, [json.dumps(blobs).encode()])
        return [*blobs.values()]

    def snapshot(self, commit: str, parent: str) -> str:
        """A commit of what is sent of this one, with no history but an earlier snapshot."""
        if (commit, parent) not in self._snapshots:
            made = self._repository.commit(
                self.tree(commit), *filter(None, [parent]), message=commit
            )
            self._snapshots[commit, parent] = made
        return self._snapshots[commit, parent]

    def _bundle(self, snapshot: str, parent: str, put: Callable[[Path], str]) -> str:
        """A bundle needs a ref, so it is made in a repository that borrows the user's objects."""
        with cache.scratch() as folder:
            borrower = local_mirror(folder / "git", self._repository, snapshot)
            (borrower.git_dir / "HEAD").write_text(snapshot)
            words = "bundle", "create", "-q", "bundle", "HEAD", *([f"^{parent}"] if parent else [])
            borrower.git(*words)
            return put(borrower.git_dir / "bundle")

    def _filtered(self, commit: str) -> dict[str, Entry]:
        repository = self._repository
        if not repository.filters:
            return {}
        entries = repository.entries(commit)
        with repository.index_of(commit) as index:
            named = repository.filter_names(index, entries)
            large = {p: entries[p] for p, name in named.items() if name == "lfs"}
            edits = self._lfs(
                index, {p: it for p, it in large.items() if it.mode.startswith("100")}
            )
        return edits | {p: Entry(ABSENT, entries[p].id) for p in repository.decrypted(commit)}

    def _lfs(self, index: Path, pointers: Mapping[str, Entry]) -> dict[str, Entry]:
        repository, contents = self._repository, self._contents
        new = {entry.id: path for path, entry in pointers.items() if entry.id not in contents}
        if new:
            read = repository.git("cat-file", "--batch", stdin=_lines(new))
            small = [id.decode() for id, size in _POINTER.findall(read) if int(size) <= _LFS_SENT]
            paths = [new[id] for id in small]
            (folder := index.with_name("files")).mkdir()
            words = "checkout-index", "-z", "--stdin"
            repository.git(*words, tree=folder, index=index, stdin=joined(paths))
            quoted = _lines(json.dumps(path, ensure_ascii=False) for path in paths)
            hashing = "hash-object", "-w", "--no-filters", "--stdin-paths"
            blobs = repository.git(*hashing, tree=folder, stdin=quoted).decode().split()
            contents |= {id: id for id in new} | dict(zip(small, blobs, strict=True))
        return {path: Entry(entry.mode, contents[entry.id]) for path, entry in pointers.items()}

    def _submodules(self, commit: str) -> dict[str, Entry]:
        repository, edits = self._repository, {}
        for path, pinned in repository.gitlinks(commit).items():
            if not (submodule := repository.submodule(path)):
                continue
            if pinned not in self._trees:
                tree = Export(submodule).tree(pinned)
                pack = submodule.git(
                    "pack-objects", "-q", "--revs", "--stdout", stdin=_lines([tree])
                )
                repository.git("unpack-objects", "-q", stdin=pack)
                self._trees[pinned] = tree
            inner = repository.entries(self._trees[pinned])
            edits[path] = Entry(ABSENT, pinned)
            edits |= {f"{path}/{name}": entry for name, entry in inner.items()}
        return edits


def milestones(count: int) -> list[int]:
    """After how many of a run's commits each bundle ends."""
    ends, step = [], 1
    while count:
        if count % (step * _FANOUT):
            ends.append(count)
            count -= step
        else:
            step *= _FANOUT
    return [0, *reversed(ends)]


def mirror(
    folder: Path,
    commit: str,
    blobs: Sequence[str],
    fetch: Callable[[str], Iterable[bytes]],
    private: Path | None = None,
) -> tuple[Repository, list[str]]:
    """The remote worker's side: a repository with these bundles in it, and their snapshots."""
    folder.mkdir(parents=True, exist_ok=True)
    repository, snapshots = Repository(folder, None, private), []
    with cache.Lock(folder, wait=True):
        _init(folder, commit)
        for blob in blobs:
            seen = folder / "bundles" / cache.name_for("bundle", blob)
            if not seen.exists():
                files.replace(folder / "bundle", fetch(blob))
                snapshot = repository.word("bundle", "unbundle", "bundle").partition(" ")[0]
                (folder / "bundle").unlink()
                if is_id(original := repository.word("cat-file", "commit", snapshot).split()[-1]):
                    repository.git("update-ref", f"refs/snapshots/{original}", snapshot)
                files.replace(seen, [snapshot.encode()])
            snapshots.append(seen.read_text())
    if not snapshots:
        raise Refusal("the task came with none of the repository's files")
    return repository, snapshots


def local_mirror(folder: Path, of: Repository, commit: str) -> Repository:
    """It borrows the user's objects, and has none of their refs, filters or keys."""
    folder.mkdir(parents=True, exist_ok=True)
    with cache.Lock(folder, wait=True):
        _init(folder, commit)
        files.replace(folder / "objects/info/alternates", [os.fsencode(of.common_dir / "objects")])
    return Repository(folder, None)


def _init(folder: Path, like: str) -> None:
    if (folder / "info/attributes").exists():
        return
    hashing = "sha1" if len(like) == 40 else "sha256"
    words = "init", "-q", "--bare", "--template=", f"--object-format={hashing}"
    git(folder, *words, env={"GIT_DEFAULT_REF_FORMAT": "files"})
    files.replace(folder / "info/attributes", [b"* -filter\n"])  # the files come plain


def _lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))

"""A git run's branch, on the orchestrating command's side. Every method blocks.

The journal says where the branch is, and the repository's ref follows it. So a crash between the
two cannot commit a change twice.
"""

import tempfile
from pathlib import Path
from typing import Any

from attrs import frozen

from gossip.cli import text, transfer
from gossip.cli.context import Context
from gossip.cli.work.checkout import PATCH, Checkout, GitFailed, git, word
from gossip.protocol.errors import Refusal

type Json = dict[str, Any]

_COMMITTER = frozendict(
    {"GIT_COMMITTER_NAME": "gossip", "GIT_COMMITTER_EMAIL": "gossip@gossip.invalid"}
)
_TIMELESS = frozendict({"GIT_AUTHOR_DATE": "@0 +0000", "GIT_COMMITTER_DATE": "@0 +0000"})


@frozen
class Staged:
    """A subtask's change, committed in a scratch checkout of the tip."""

    folder: Path
    onto: str
    commit: str = ""
    patch: bytes = b""
    misfit: str = ""  # the change request, if it could not be applied


def repository_of(folder: Path) -> Path:
    try:
        return Path(word(folder, "rev-parse", "--path-format=absolute", "--git-common-dir"))
    except GitFailed as error:
        raise Refusal(f"a git run needs a repository, and {folder} is in none ({error})") from None


def begin(folder: Path) -> Json:
    """The fields of a new `actors.store.runs.Branch`."""
    repository = repository_of(folder)
    try:
        start = word(folder, "rev-parse", "--verify", "HEAD^{commit}")
    except GitFailed:
        raise Refusal("a git run starts from HEAD, so make a first commit") from None
    return {"repository": str(repository), "start": start, "tip": start}


class Branch:
    def __init__(self, folder: Path, run: Json) -> None:
        self._repository, self._run, self._name = repository_of(folder), run["run"], run["branch"]
        self._start, self.tip = run["git"]["start"], run["git"]["tip"]
        try:
            git(self._repository, "cat-file", "-e", self.tip)
        except GitFailed:
            raise Refusal(
                f"run {self._run} belongs to {run['git']['repository']}; go there"
            ) from None

    def stage(self, context: Context, due: Json, folder: Path) -> Staged:
        onto = self.tip
        blob = next((file["blob"] for file in due.get("files", ()) if file["name"] == PATCH), None)
        if blob is None:
            return Staged(folder, onto, misfit=f"The result has no {PATCH} attached.")
        patch = b"".join(transfer.fetch(context, blob))
        checkout = self._checkout(folder, onto).fill()
        if why := checkout.apply(patch):
            misfit = f"Your change conflicts with the branch's new tip. Make it again there.\n{why}"
            return Staged(folder, onto, misfit=misfit)
        if not checkout.change():
            return Staged(folder, onto, onto)
        subject = text.line(f"{due['id']}: {due['brief'].strip().splitlines()[0]}", 72)
        message = f"{subject}\n\n{text.escape(due['result'][:2000]).strip()}\n"
        commit = _commit(folder, word(folder, "write-tree"), onto, due["worker"], message)
        git(folder, "update-ref", "HEAD", commit)
        git(self._repository, "fetch", "-q", "--no-write-fetch-head", "--no-tags", str(folder))
        return Staged(folder, onto, commit, patch)

    def follow(self) -> str:
        """Move the ref to the tip. Returns why not, if the user has taken the branch over."""
        refspec = f"{self.tip}:refs/heads/{self._name}"
        try:
            git(self._repository, "fetch", "-q", "--no-write-fetch-head", "--no-tags", ".", refspec)
        except GitFailed:
            return f"{self._name} is checked out or has other commits: the run's tip is {self.tip}"
        return ""

    def bundle(self, context: Context, earlier: list[str]) -> list[str]:
        """Blobs with the files at the start and at the tip. No history leaves the machine."""
        with tempfile.TemporaryDirectory(prefix="gossip-bundle-") as scratch:
            folder = self._checkout(Path(scratch), self.tip).folder
            start = _commit(folder, f"{self._start}^{{tree}}", "", "gossip", "Start", _TIMELESS)
            tip = _commit(folder, f"{self.tip}^{{tree}}", start, "gossip", "So far", _TIMELESS)

            def upload(commit: str, *without: str) -> str:
                git(folder, "update-ref", "HEAD", commit)
                git(folder, "bundle", "create", "-q", "bundle", "HEAD", *without)
                with (folder / "bundle").open("rb") as file:
                    chunks = iter(lambda: file.read(1 << 20), b"")
                    return str(context.client.upload("blob.put", chunks)["blob"])

            first = earlier[:1] or [upload(start)]
            return first + ([upload(tip, f"^{start}")] if self.tip != self._start else [])

    def _checkout(self, folder: Path, commit: str) -> Checkout:
        return Checkout(folder, commit).borrow(self._repository)


def _commit(
    folder: Path,
    tree: str,
    parent: str,
    author: str,
    message: str,
    dates: frozendict[str, str] = frozendict(),
) -> str:
    by = {"GIT_AUTHOR_NAME": author, "GIT_AUTHOR_EMAIL": f"{author}@gossip.invalid"}
    words = ["commit-tree", "--no-gpg-sign", *(["-p", parent] if parent else []), tree]
    return word(folder, *words, stdin=message.encode(), env=_COMMITTER | by | dates)

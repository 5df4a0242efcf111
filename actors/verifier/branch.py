"""A git run's branch, on the orchestrating command's side. Every method blocks.

The journal says where the branch is, and the repository's ref follows it. So a crash between the
two cannot commit a change twice.
"""

import tempfile
from pathlib import Path

from attrs import frozen

from gossip.actors.client.blocking import Client
from gossip.actors.client.transfer import Transfer
from gossip.actors.programs.checkout import PATCH, Checkout
from gossip.actors.programs.git import GitFailed, git, repository_of, word
from gossip.protocol import text
from gossip.protocol.control.answers.runs import BranchView, DueView, RunSummary
from gossip.protocol.errors import Refusal
from gossip.protocol.work import record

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
    conflict: str = ""  # the change request, if it could not be applied


def _repository(folder: Path) -> Path:
    try:
        return Path(repository_of(folder))
    except GitFailed as error:
        raise Refusal(f"a git run needs a repository, and {folder} is in none ({error})") from None


def begin(folder: Path) -> record.Branch:
    repository = _repository(folder)
    try:
        start = word(folder, "rev-parse", "--verify", "HEAD^{commit}")
    except GitFailed:
        raise Refusal("a git run starts from HEAD, so make a first commit") from None
    return record.Branch(str(repository), start, start)


class RunBranch:
    def __init__(self, folder: Path, run: RunSummary, view: BranchView) -> None:
        self._repository, self._run, self._name = _repository(folder), run["run"], run["branch"]
        self._start, self.tip = view["start"], view["tip"]
        try:
            git(self._repository, "cat-file", "-e", self.tip)
        except GitFailed:
            raise Refusal(f"run {self._run} belongs to {view['repository']}; go there") from None

    def stage(self, due: DueView, folder: Path, client: Client) -> Staged:
        onto = self.tip
        blob = next((file["blob"] for file in due.get("files", ()) if file["name"] == PATCH), None)
        if blob is None:
            return Staged(folder, onto, conflict=f"The result has no {PATCH} attached.")
        patch = b"".join(Transfer(client).fetch(blob))
        checkout = self._checkout(folder, onto).fill()
        if why := checkout.apply(patch):
            conflict = (
                f"Your change conflicts with the branch's new tip. Make it again there.\n{why}"
            )
            return Staged(folder, onto, conflict=conflict)
        if not checkout.change():
            return Staged(folder, onto, onto)
        subject = text.line(f"{due['id']}: {due['brief'].strip().splitlines()[0]}", 72)
        message = f"{subject}\n\n{text.escape((due['result'] or '')[:2000]).strip()}\n"
        commit = _commit(
            folder, word(folder, "write-tree"), onto, due["worker"] or "worker", message
        )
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

    def bundle(self, earlier: list[str], client: Client) -> list[str]:
        """Blobs with the files at the start and at the tip. No history leaves the machine."""
        with tempfile.TemporaryDirectory(prefix="gossip-bundle-") as scratch:
            folder = self._checkout(Path(scratch), self.tip).folder
            start = _commit(folder, f"{self._start}^{{tree}}", "", "gossip", "Start", _TIMELESS)
            tip = _commit(folder, f"{self.tip}^{{tree}}", start, "gossip", "So far", _TIMELESS)

            def upload(commit: str, *without: str) -> str:
                git(folder, "update-ref", "HEAD", commit)
                git(folder, "bundle", "create", "-q", "bundle", "HEAD", *without)
                with (folder / "bundle").open("rb") as file:
                    return Transfer(client).put(file, "bundle")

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

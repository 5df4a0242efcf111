"""A git run's branch, on the orchestrating command's side.

The journal says where the branch is, and the repository's refs follow it. So a crash between the
two cannot commit a change twice.
"""

import os
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from attrs import evolve, frozen

from gossip.actors.client.blocking import Client
from gossip.actors.client.transfer import Transfer
from gossip.actors.programs.git import GitFailed, git, repository_of, word
from gossip.actors.workspaces import setup as setups
from gossip.actors.workspaces import upkeep
from gossip.actors.workspaces.change import Change, Unfit
from gossip.actors.workspaces.patch import Patch, listing
from gossip.actors.workspaces.project import Project
from gossip.actors.workspaces.repository import NOBODY, Repository, split
from gossip.actors.workspaces.source import checkout_of
from gossip.actors.workspaces.wanted import Recipe
from gossip.actors.workspaces.workspace import Workspace
from gossip.protocol.control.answers.runs import BranchView, DueView, RunSummary
from gossip.protocol.errors import Refusal
from gossip.protocol.work import record
from gossip.protocol.work.source import PATCH

_OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`


@frozen
class Applied:
    commit: str  # empty if there are conflicts
    conflicts: tuple[str, ...] = ()


def begin(folder: Path, setup: str = "", copy: Sequence[str] = ()) -> record.Branch:
    """Refuses a clone in which the run could not work."""
    repository = _repository(folder)
    version = repository.word("version").split()[2]
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_GIT:
        raise Refusal(f"a git run needs git 2.38 or later, and this is {version}; upgrade it")
    if not (start := repository.resolve("HEAD^{commit}")):
        raise Refusal("a git run starts from HEAD, so make a first commit")
    if repository.resolve("refs/heads/gossip"):
        raise Refusal(
            "a run's branch is gossip/RUN, which git cannot make beside your branch `gossip`; "
            "rename that with `git branch -m gossip NAME`"
        )
    for name in ("objects", "refs"):
        if not os.access(repository.common_dir / name, os.W_OK):
            raise Refusal(f"a git run must write to {repository.common_dir}, which is read-only")
    for path in copy:
        if os.path.isabs(path) or ".." in path.split("/"):
            raise Refusal(f"the plan's copy names {path!r}; give a path within the repository")
    _check_submodules(repository, start)
    within = word(folder, "rev-parse", "--show-prefix").rstrip("/")
    if within and not repository.resolve(f"{start}:{within}"):
        raise Refusal(f"nothing in {folder} is committed; commit it, or start in another folder")
    return record.Branch(
        repository_of(folder),
        start,
        start,
        checkout=str(repository.checkout),
        folder=within,
        setup=setup,
        copy=tuple(copy),
    )


def left_out(folder: Path) -> str:
    """A sentence about the uncommitted changes, if there are any."""
    words = "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"
    listed = git(folder, *words, env={"GIT_OPTIONAL_LOCKS": "0"})
    if not (paths := [line[3:] for line in split(listed)]):
        return ""
    return f"The run starts from HEAD, without your uncommitted changes to {listing(paths)}."


def _repository(folder: Path) -> Repository:
    try:
        return Repository.at(Path(word(folder, "rev-parse", "--show-toplevel")))
    except GitFailed as error:
        raise Refusal(
            f"a git run needs a repository's working tree, and {folder} is in none ({error})"
        ) from None


def _check_submodules(repository: Repository, commit: str) -> None:
    for path, pinned in repository.gitlinks(commit).items():
        if submodule := repository.submodule(path):
            if not submodule.resolve(f"{pinned}^0"):
                raise Refusal(
                    f"the submodule {listing([path])} lacks the commit that HEAD names; "
                    "run `git submodule update --recursive`"
                )
            _check_submodules(submodule, pinned)


class RunBranch:
    """Every method blocks, and may be called from several of Trio's threads at once."""

    def __init__(
        self, folder: Path, run: RunSummary, view: BranchView, run_setup: setups.Runner = setups.run
    ) -> None:
        self._run, self._name, self._start = run["run"], f"gossip/{run['run']}", view["start"]
        self.tip = view["tip"]
        repository = _repository(folder)
        if repository.common_dir == Path(view["repository"]).resolve():
            repository = _repository(checkout_of(view["checkout"], view["repository"]))
        if not repository.resolve(f"{self.tip}^0"):
            raise Refusal(f"run {self._run} belongs to {view['repository']}; go there")
        recipe = Recipe(self._run, self._start, view["folder"], view["setup"], view["copy"])
        self.repository, self.project = repository, Project(repository, recipe, run_setup)
        self._ref, self._own = f"refs/heads/{self._name}", f"refs/gossip/{self._run}"
        self._moving = threading.Lock()

    def change(self, due: DueView, client: Client) -> Change:
        """A result's change, with the user's fixes to it. Raises `Unfit` if it cannot land."""
        project, tip = self.project, self.tip
        blobs = [file["blob"] for file in due["attachments"] if file["name"] == PATCH]
        patch = Patch.read(b"".join(Transfer(client).fetch(blobs[0])) if blobs else b"")
        change = project.take(patch, tip, due["id"])
        if change.objection:
            raise Unfit(change.objection)
        fixes = project.kept(name := project.fixes_name(due["id"]))
        if not fixes or not fixes.diff:
            return change
        tree, conflicts = project.changes.onto(change, tip)
        if conflicts:
            return change
        if fixed := project.with_fixes(due["id"], tip, tree):
            return evolve(project.changes.between(tip, fixed, change.notes), unfixed=change)
        note = f"Your own fixes do not fit this result. They are in {project.patch_path(name)}."
        return evolve(change, notes=(*change.notes, note))

    def apply(self, change: Change, onto: str, message: str, author: str) -> Applied:
        """The commit is `onto` itself if the change makes no difference there."""
        if not change.files:
            return Applied(onto)
        tree, conflicts = self.project.changes.onto(change, onto)
        if conflicts:
            return Applied("", conflicts)
        if change.base != onto and tree == self.repository.resolve(f"{onto}^{{tree}}"):
            return Applied(onto)
        by = {"GIT_AUTHOR_NAME": author, "GIT_AUTHOR_EMAIL": f"{author}@gossip.invalid"}
        return Applied(self.repository.commit(tree, onto, message=message, by=self._user | by))

    def lay_out(self, subtask: str, change: Change, onto: str) -> Workspace:
        """The checkout for a verdict. Whatever the user edits in it becomes part of the change."""
        message = f"The result of {subtask}\n"
        applied = self.apply(change.unfixed or change, onto, message, "worker")
        if applied.conflicts:
            raise Unfit(f"Your change conflicts with the branch in {listing(applied.conflicts)}.")
        return self.project.reserve(subtask, applied.commit)

    def reconcile(self) -> str:
        """The commit to build on: the tip, with whatever the user has committed on the branch."""
        repository, tip = self.repository, self.tip
        with self._moving:
            theirs = repository.resolve(self._ref)
            if not theirs or repository.is_ancestor(theirs, tip):
                return tip
            followed = repository.resolve(f"{self._own}/followed")
        if tip == followed or repository.is_ancestor(tip, theirs):  # they may have amended it
            return theirs
        tree, conflicts = repository.merge_commits(theirs, tip)
        if conflicts:
            raise Refusal(
                f"your commits on {self._name} conflict with the run's in {listing(conflicts)}; "
                f"on that branch, run `git merge {self._own}/tip` and resolve them"
            )
        message = f"Merge the commits made on {self._name}\n"
        return repository.commit(tree, tip, theirs, message=message, by=self._user)

    def follow(self) -> str:
        """Move the refs to the tip. Returns why the branch stays behind, if it must."""
        repository = self.repository
        with self._moving:
            tip, theirs = self.tip, repository.resolve(self._ref)
            updates, why = [f"update {self._own}/tip {tip}"], ""
            if theirs and not repository.is_ancestor(theirs, tip):
                why = "has other commits" * (not repository.is_ancestor(tip, theirs))
            elif theirs not in ("", tip) and self._is_checked_out():
                why = "is checked out"
            else:
                updates.append(f"update {self._ref} {tip} {theirs or '0' * len(tip)}")
                updates.append(f"update {self._own}/followed {tip}")
            try:
                self._update(updates)
            except GitFailed:  # the command and its verifier may both be moving the branch here
                if repository.resolve(self._ref) != tip:
                    raise
        remedy = f"bring it up to date there with `git merge {self._own}/tip`"
        return why and f"{self._name} {why}, so it lacks some of the run's work; {remedy}"

    def bundle(self, view: BranchView, client: Client) -> list[str]:
        """Blobs with the files at the tip, for workers elsewhere. No history leaves the machine."""

        def put(path: Path) -> str:
            with path.open("rb") as file:
                return Transfer(client).put(file, "bundle")

        export, known = self.project.changes.export, self.project.home / "bundles" / self._run
        return export.bundles(self._start, view["tip"], view["bundles"], known, put)

    def kept_edits(self, subtask: str) -> Path | None:
        """The patch of a subtask's latest edits, if a worker of this home has made any."""
        patch = self.project.kept(name := self.project.edits_name(subtask))
        return self.project.patch_path(name) if patch and patch.diff else None

    def landed(self, subtask: str) -> None:
        """Its edits are on the branch, so another turn of it must not bring them again."""
        self.project.forget(subtask)

    def finish(self) -> None:
        """Let go of what only an open run needs. Edits that have not landed are kept."""
        project = self.project
        project.unreserve()
        (project.home / "bundles" / self._run).unlink(missing_ok=True)
        with self._moving:
            theirs = self.repository.resolve(self._ref)
            if theirs and self.repository.is_ancestor(self.tip, theirs):
                self._update(f"delete {self._own}/{name}" for name in ("tip", "followed"))
        upkeep.prune()

    def _update(self, updates: Iterable[str]) -> None:
        lines = "".join(f"{update}\n" for update in updates).encode()
        self.repository.git("update-ref", "-m", "gossip", "--stdin", stdin=lines, env=self._user)

    def _is_checked_out(self) -> bool:
        """During a rebase git lists no branch, but will move this one when it ends."""
        repository = self.repository
        folders = [repository.common_dir, *repository.common_dir.glob("worktrees/*")]
        rebased = (name for folder in folders for name in folder.glob("rebase-*/head-name"))
        if any(name.read_bytes().strip() == self._ref.encode() for name in rebased):
            return True
        return f"branch {self._ref}" in split(
            repository.git("worktree", "list", "--porcelain", "-z")
        )

    @cached_property
    def _user(self) -> dict[str, str]:
        """The user's own identity, as git would take it, or ours if they have none."""
        config, found = self.repository.config, dict(NOBODY)
        for part in ("name", "email"):
            given = os.environ.get(f"GIT_COMMITTER_{part.upper()}")
            if given := given or config.get(f"committer.{part}") or config.get(f"user.{part}"):
                found |= {f"GIT_{role}_{part.upper()}": given for role in ("AUTHOR", "COMMITTER")}
        return found

"""Running checks side by side, or one alone, each in a workspace of its own."""

import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio
from attrs import evolve

from gossip.actors.verifier.allowed import Allowed
from gossip.actors.verifier.check import Check, run_check
from gossip.actors.workspaces import as_sent
from gossip.actors.workspaces.project import Project
from gossip.actors.workspaces.setup import SetupFailed
from gossip.protocol import text
from gossip.protocol.errors import Refusal
from gossip.protocol.work.evidence import CheckRun, is_machine_fault

_IN_ONE_FOLDER = 4  # checks at once outside a git run, where they share the user's files
_NEARLY_FULL = 1 << 30
_WITHHELD = "The check failed. Its output stays with the owner, since it could read private files."


class MachineFault(Refusal):
    """A check failed because the disk is full, which says nothing of what it checks."""


class Checker:
    def __init__(self, allowed: Allowed, run: str, project: Project | None) -> None:
        self._allowed, self._run, self._project = allowed, run, project
        self._jobs = allowed.check_jobs if project else min(allowed.check_jobs, _IN_ONE_FOLDER)
        self._free, self._entering = trio.Semaphore(self._jobs), trio.Lock()
        self._trees: dict[str, str] = {}  # by commit

    async def run(self, check: Check, commit: str = "", alone: bool = False) -> CheckRun:
        async with self._room(self._jobs if alone else 1):
            if self._project is None:
                ran = await run_check(check, self._run, None, self._allowed)
                return _unless_disk_is_full(ran, self._allowed.folder)
            tree = await self.tree_of(commit)
            try:
                workspace = await trio.to_thread.run_sync(self._project.lease, commit)
            except SetupFailed as failure:
                ran = CheckRun(check.command, 1, 0, str(failure), tree)
                return _unless_disk_is_full(ran, self._project.home)
            with workspace:
                ran = await run_check(check, self._run, workspace, self._allowed)
            return _unless_disk_is_full(evolve(ran, tree=tree), workspace.root)

    async def remote_complaint(self, check: Check, commit: str) -> str:
        """What a worker on another machine is told of a failure: nothing that the check printed
        or returned, but what it does with no more than that worker is sent.
        """
        assert self._project
        if not self._project.has_remote_code:  # one may yet join, and take the subtask over
            return _WITHHELD
        async with self._room(self._jobs):
            try:
                workspace, base = await trio.to_thread.run_sync(
                    as_sent.lease, self._project, commit, check.base
                )
            except SetupFailed as failure:
                return str(failure)
            with workspace:
                ran = await run_check(evolve(check, base=base), self._run, workspace, self._allowed)
        if ran.status:
            return text.lines("This is from a run with only the files you are sent.", ran.complaint)
        return f"{_WITHHELD} With only the files that you are sent, it passes."

    async def tree_of(self, commit: str) -> str:
        assert self._project
        if commit not in self._trees:
            resolve = self._project.repository.resolve
            self._trees[commit] = await trio.to_thread.run_sync(resolve, f"{commit}^{{tree}}")
        return self._trees[commit]

    @asynccontextmanager
    async def _room(self, jobs: int) -> AsyncIterator[None]:
        taken = 0
        try:
            async with self._entering:  # nobody slips past one that waits to be alone
                while taken < jobs:
                    await self._free.acquire()
                    taken += 1
            yield
        finally:
            for _ in range(taken):
                self._free.release()


def _unless_disk_is_full(ran: CheckRun, folder: Path) -> CheckRun:
    """The words alone prove nothing, since a worker's code can print them."""
    if ran.status and is_machine_fault(ran.output):
        for disk in (folder, Path(tempfile.gettempdir())):
            if shutil.disk_usage(disk).free < _NEARLY_FULL:
                raise MachineFault(f"a check ran out of room on the disk that holds {disk}")
    return ran

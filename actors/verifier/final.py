"""The final checks of a git run: every distinct check on the last tip, and who broke one."""

from collections.abc import Awaitable, Callable, Container

import trio
from attrs import evolve

from gossip.actors.verifier import protected
from gossip.actors.verifier.check import Check
from gossip.actors.verifier.examination import GitRun, check_run_of, printable
from gossip.actors.verifier.protected import Edit, Restored
from gossip.protocol.control.answers.runs import FinalChecks, FinalCheckView
from gossip.protocol.work.evidence import CheckRun
from gossip.protocol.work.proof import FinalFinding

_in_thread = trio.to_thread.run_sync


class FinalExamination:
    def __init__(self, run: GitRun, final: FinalChecks, accepted: str) -> None:
        """Up to the commit `accepted`, the tests count as the user's."""
        self._run, self._final, self._accepted = run, final, accepted
        self._tip, self._repository = run.branch.tip, run.branch.repository
        self._runs: list[CheckRun] = []
        self._edits: dict[str, dict[str, Edit]] = {}  # by the commit that they lead to

    async def finding(self) -> FinalFinding:
        """All run side by side at first. Then the first that fails alone too is traced."""
        tree, checks = await self._run.checker.tree_of(self._tip), self._final["checks"]
        await _in_thread(self._edits_until, self._tip)  # once, and not for each check
        exempt: list[str] = []
        suspected: list[tuple[FinalCheckView, Restored | None]] = []

        async def try_once(view: FinalCheckView) -> None:
            passed = check_run_of(view["passed"]) if view["passed"] else None
            is_allowed = self._run.may_run(view["command"])
            if await _in_thread(self._uses_base, view):
                exempt.append(view["command"])
                return
            if passed and passed.tree == tree:
                self._runs.append(passed)
            elif is_allowed and (await self._record(view, None, alone=False)).status:
                suspected.append((view, None))
                return
            if is_allowed and (restored := await _in_thread(self._restore, view, self._tip)):
                if (await self._record(view, restored, alone=False)).status:
                    suspected.append((view, restored))

        async with trio.open_nursery() as nursery:
            for view in checks:
                nursery.start_soon(try_once, view)
        suspected.sort(key=lambda pair: (pair[1] is not None, checks.index(pair[0])))
        for view, restored in suspected:
            if not (ran := await self._record(view, restored, alone=True)).status and not restored:
                if restored := await _in_thread(self._restore, view, self._tip):
                    ran = await self._record(view, restored, alone=True)
            if ran.status:
                return await self._failure(view, ran, tree)
        return FinalFinding(self._tip, tree, (*self._runs,), exempt=(*exempt,))

    async def _record(
        self, view: FinalCheckView, restored: Restored | None, alone: bool
    ) -> CheckRun:
        ran = await self._run_on(view, restored.commit if restored else self._tip, alone)
        self._runs.append(
            evolve(ran, without=(*map(printable, restored.paths),)) if restored else ran
        )
        return self._runs[-1]

    async def _run_on(self, view: FinalCheckView, commit: str, alone: bool) -> CheckRun:
        return await self._run.checker.run(self._check(view), commit, alone)

    def _check(self, view: FinalCheckView) -> Check:
        start = self._run.view["start"]
        return Check(view["command"], view["subtask"], view["result"].encode(), start)

    async def _failure(self, view: FinalCheckView, ran: CheckRun, tree: str) -> FinalFinding:
        async def fails(commit: str) -> bool:
            restored = await _in_thread(self._restore, view, commit) if ran.without else None
            return bool(
                (await self._run_on(view, restored.commit if restored else commit, True)).status
            )

        since = self._accepted if ran.without else view["commit"]
        later = await _in_thread(self._commits_since, since) if since else []
        if ran.without and view["commit"] in later:  # before it, the check need never have passed
            later = later[later.index(view["commit"]) :]
        if not later:  # the check was edited, and has never passed
            culprit, failure = view["subtask"], "Your check fails on the branch's last tip."
        elif landed := self._final["landed"].get(commit := await _first(later, fails)):
            culprit = landed["subtask"]
            failure = (
                f"Your change is on the branch, and broke the check of subtask {view['subtask']}. "
                "Mend that, and keep what your own subtask needs."
            )
        else:
            culprit = ""
            failure = f"Your own commit {commit[:12]} broke the check of {view['subtask']}."
        found = FinalFinding(
            self._tip, tree, (*self._runs,), f"{failure}\n{ran.complaint}", culprit, ran.without
        )
        if not culprit or ran.without:  # it is for the owner
            return found
        remote = await self._run.checker.remote_complaint(self._check(view), self._tip)
        return evolve(found, remote_failure=f"{failure}\n{remote}")

    def _uses_base(self, view: FinalCheckView) -> bool:
        """By the user's scripts, or a worker could exempt a check by naming the variable."""
        return self._run.protection(self._accepted, view["command"]).uses_base

    def _restore(self, view: FinalCheckView, commit: str) -> Restored | None:
        if commit == view["commit"] and self._commits_since(self._accepted, commit) == [commit]:
            return None  # this very thing was tried when it landed
        edits = self._edits_until(commit)
        return self._run.protection(self._accepted, view["command"]).restore(commit, edits)

    def _edits_until(self, commit: str) -> dict[str, Edit]:
        if commit not in self._edits:
            commits = self._commits_since(self._accepted, commit)
            accepted = [(each, self._accepted_in(each)) for each in commits]
            self._edits[commit] = protected.edits_of(self._repository, accepted)
        return self._edits[commit]

    def _accepted_in(self, commit: str) -> Container[str] | None:
        """The user's own commits are accepted whole."""
        landed = self._final["landed"].get(commit)
        return landed["accepted"] if landed else None

    def _commits_since(self, old: str, new: str = "") -> list[str]:
        span = f"{old}..{new or self._tip}"
        return self._repository.word("rev-list", "--first-parent", "--reverse", span, "--").split()


async def _first(commits: list[str], fails: Callable[[str], Awaitable[bool]]) -> str:
    """Bisect. The last commit is known to fail."""
    low, high = 0, len(commits) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if await fails(commits[middle]) else (middle + 1, high)
    return commits[low]

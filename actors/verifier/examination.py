"""Examining one result of a git run: does it fit, does it pass, and why does it pass?"""

from functools import partial

import trio
from attrs import evolve, frozen

from gossip.actors.verifier import protected
from gossip.actors.verifier.allowed import Allowed
from gossip.actors.verifier.branch import Applied, RunBranch
from gossip.actors.verifier.check import Check
from gossip.actors.verifier.checker import Checker
from gossip.actors.verifier.message import commit_message
from gossip.actors.verifier.protected import Protection
from gossip.actors.verifier.queue import Entry, MergeQueue
from gossip.actors.workspaces.change import Change
from gossip.actors.workspaces.patch import listing
from gossip.protocol.control.answers.runs import BranchView, CheckView, DueView
from gossip.protocol.work import protection
from gossip.protocol.work.evidence import CheckRun, Doubt, Outcome
from gossip.protocol.work.proof import Finding
from gossip.protocol.work.protection import Globs

_in_thread = trio.to_thread.run_sync
_LOST_RACE = (
    "Your change passed where you began, but not together with what has landed since. "
    "That work is now in your files."
)


@frozen
class GitRun:
    """What every examination in one run shares."""

    id: str
    view: BranchView
    allowed: Allowed
    branch: RunBranch
    checker: Checker
    queue: MergeQueue

    def may_run(self, command: str) -> bool:
        return {command, self.view["setup"] or command} <= {*self.allowed.commands}

    def protection(self, base: str, command: str) -> Protection:
        folder, extra = self.view["folder"], self.view["protect"]
        return Protection(self.branch.repository, base, folder, extra, command)


def doubts_of(due: DueView, is_empty: bool) -> list[Doubt]:
    """Those that need no check to be run."""
    doubts = [Doubt.CRITERIA] * bool(due["criteria"])
    if is_empty != due["read_only"]:
        doubts.append(Doubt.EMPTY if is_empty else Doubt.READ_ONLY)
    return doubts


def printable(path: str) -> str:
    """A file's name need not be UTF-8, and what is journalled must."""
    return path.encode(errors="replace").decode()


def check_run_of(view: CheckView) -> CheckRun:
    return CheckRun(
        view["command"],
        view["status"],
        view["seconds"],
        view["output"],
        view["tree"] or "",
        view["read_result"],
        (*view["without"],),
        view["by_owner"],
    )


class Examination:
    """Of one result, on one commit."""

    def __init__(self, run: GitRun, entry: Entry, due: DueView, change: Change, onto: str) -> None:
        self._run, self._entry, self._due = run, entry, due
        self._change, self._onto = change, onto
        self._runs: list[CheckRun] = []
        self._earlier = [*map(check_run_of, due["history"][-1]["checks"])]
        self._approved = [Doubt(doubt) for doubt in due["doubts"]] * bool(
            due["history"][-1]["judge"]
        )
        self._approved += [Doubt.CRITERIA] * bool(due["history"][-1]["judge"])

    async def finding(self) -> Finding:
        files = {printable(path): status for path, status in self._change.files.items()}
        found = await self._examine()
        return evolve(
            found, checks=(*self._runs,), onto=self._onto, files=files, notes=self._change.notes
        )

    async def _examine(self) -> Finding:
        run, due, onto = self._run, self._due, self._onto
        applied = await self._apply(onto)
        if applied.conflicts:
            run.queue.hope(self._entry, "")
            feedback = (
                f"Your change conflicts with the branch's new tip in {listing(applied.conflicts)}. "
                "The rest of it is kept. Resolve the conflict, keeping the work of both sides."
            )
            return Finding(
                Outcome.CONFLICT, feedback, conflicts=(*map(printable, applied.conflicts),)
            )
        commit, tree = applied.commit, await run.checker.tree_of(applied.commit)
        doubts = doubts_of(due, commit == onto)
        run.queue.hope(self._entry, "" if commit == onto or self._are_open(doubts) else commit)
        for command in due["checks"]:
            if not run.may_run(command):  # its owner ran it
                if not any(each.is_pass_of(command, tree) for each in self._earlier):
                    return Finding(Outcome.RETURNED)  # on another tip, so it is due again
            elif (ran := await self._confirm(command, commit)).status:
                return await self._failure(ran, commit)
        suspects = await self._suspects(commit) if commit != onto and due["checks"] else {}
        doubts += suspects
        paths = sorted(
            {*due["suspects"], *(printable(p) for each in suspects.values() for p in each)}
        )
        if self._are_open(doubts):
            run.queue.hope(self._entry, "")
            return Finding(Outcome.RETURNED, doubts=(*doubts,), suspects=(*paths,))
        meant = Globs(due["may_change"])
        paths += [
            printable(path) for path in self._change.files if path in meant or self._is_vouched
        ]
        return Finding(Outcome.DONE, suspects=(*paths,), commit=commit, tree=tree)

    @property
    def _is_vouched(self) -> bool:
        """Whether the owner ran its checks, and so was shown every doubt that there could be."""
        due = self._due
        return due["vouched"] and not all(map(self._run.may_run, due["checks"]))

    def _are_open(self, doubts: list[Doubt]) -> bool:
        return not self._is_vouched and not set(doubts).issubset(self._approved)

    async def _apply(self, onto: str) -> Applied:
        due, run = self._due, self._run
        message, author = commit_message(run.id, due), due["worker"] or "worker"
        return await _in_thread(run.branch.apply, self._change, onto, message, author)

    def _check(self, command: str, base: str) -> Check:
        return Check(command, self._due["id"], (self._due["result"] or "").encode(), base)

    async def _confirm(self, command: str, commit: str, without: tuple[str, ...] = ()) -> CheckRun:
        """A failure counts only once it has been repeated alone, and on the real tip."""
        checker, check = self._run.checker, self._check(command, self._onto)
        tree = await checker.tree_of(commit)
        for earlier in self._earlier:
            if earlier.is_pass_of(command, tree) and not earlier.by_owner:
                return earlier
        self._runs.append(evolve(await checker.run(check, commit), without=without))
        if self._runs[-1].status:
            await self._run.queue.head(self._entry)
            self._runs.append(evolve(await checker.run(check, commit, alone=True), without=without))
        if not self._runs[-1].status and await _in_thread(self._uses_subtask, command, commit):
            self._runs[-1] = evolve(self._runs[-1], read_result=True)
        return self._runs[-1]

    def _uses_subtask(self, command: str, commit: str) -> bool:
        return self._run.protection(commit, command).uses_subtask()

    async def _failure(self, ran: CheckRun, commit: str) -> Finding:
        """A change that is right where its worker began has only lost a race."""
        self._run.queue.hope(self._entry, "")
        checker, outcome, preface = self._run.checker, Outcome.CHECK_FAILED, ""
        if (base := self._change.base) != self._onto and self._change.files:
            own = (await self._apply(base)).commit
            if not (await checker.run(self._check(ran.command, base), own, alone=True)).status:
                outcome, preface = Outcome.CONFLICT, f"{_LOST_RACE}\n"
        remote = await checker.remote_complaint(self._check(ran.command, self._onto), commit)
        return Finding(outcome, preface + ran.complaint, remote_feedback=preface + remote)

    async def _suspects(self, commit: str) -> dict[Doubt, tuple[str, ...]]:
        """The paths by which it may have got round its checks, for each way of doing so."""
        if self._is_vouched:
            return {}
        run, found = self._run, {}
        accepted = [(commit, Globs(self._due["may_change"]))]
        edits = await _in_thread(protected.edits_of, run.branch.repository, accepted)
        if interfering := await _in_thread(self._interfering, commit, [*edits]):
            found[Doubt.RUNNER] = interfering
        if Doubt.PROTECTED in self._approved:
            return found | {Doubt.PROTECTED: ()}
        first = partial(run.protection, self._onto, self._due["checks"][0])
        if lost := await _in_thread(lambda: first().lost_inline_tests(edits)):
            return found | {Doubt.PROTECTED: (*lost,)}
        for command in self._due["checks"]:
            restore = partial(_restore, run, self._onto, command, commit, edits)
            if restored := await _in_thread(restore):
                paths = (*map(printable, restored.paths),)
                if (await self._confirm(command, restored.commit, paths)).status:
                    found[Doubt.PROTECTED] = (*found.get(Doubt.PROTECTED, ()), *paths)
        return found

    def _interfering(self, commit: str, paths: list[str]) -> tuple[str, ...]:
        added = partial(protected.added_lines, self._run.branch.repository, self._onto, commit)
        code = filter(protection.is_code, paths)
        return tuple(path for path in code if protection.interferes(path, added(path)))


def _restore(
    run: GitRun, base: str, command: str, commit: str, edits: dict[str, protected.Edit]
) -> protected.Restored | None:
    return run.protection(base, command).restore(commit, edits)

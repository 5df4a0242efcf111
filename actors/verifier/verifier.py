"""Attending to a run: doing what the supervisor may not, until the owner is needed.

That is running checks, asking the planner, and everything that touches a git repository.
"""

import math
import shlex
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import cast

import trio
from attrs import field, frozen

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.blocking import Client
from gossip.actors.client.transfer import Transfer
from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.verifier.branch import RunBranch
from gossip.actors.verifier.check import Place, run_check
from gossip.actors.verifier.planner import Planner
from gossip.actors.workspaces import setup
from gossip.actors.workspaces.change import Change, Unfit
from gossip.actors.workspaces.setup import SetupFailed
from gossip.protocol import text
from gossip.protocol.control.answers.runs import DueView, LaidOut, OpenedRun, RunReport, RunState
from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.runs import (
    AnswerWorker,
    AwaitDue,
    GetResult,
    JudgeResult,
    RecordBundles,
    ReportRun,
)
from gossip.protocol.errors import Lost, Refusal

_AT_ONCE = 4  # checks or verdicts; a git run takes them in turn, since each moves the tip
_FOREVER = 1e9
_DIFF_SHOWN = 6000


@frozen
class Allowed:
    """What this command line lets the verifier do."""

    folder: Path  # where checks run, or the repository of a git run
    checks: Mapping[str, str] = field(factory=dict)  # by subtask, from the plan that it names
    check_time: float = 600.0
    planner: Planner | None = None
    sandbox: Sandbox = field(factory=Sandbox)


@frozen
class Verdict:
    subtask: str
    approved: bool
    text: str = ""  # what to change


@frozen
class Staged:
    """A subtask's change, committed on the tip."""

    onto: str
    commit: str = ""
    change: Change | None = None
    patch: bytes = b""
    conflict: str = ""  # the change request, if it could not be applied


def _stage(branch: RunBranch, due: DueView, client: Client) -> Staged:
    onto = branch.tip
    try:
        change = branch.change(due, client)
    except Unfit as unfit:
        return Staged(onto, conflict=str(unfit))
    subject = text.line(f"{due['id']}: {due['brief'].strip().splitlines()[0]}", 72)
    message = f"{subject}\n\n{text.escape((due['result'] or '')[:2000]).strip()}\n"
    applied = branch.apply(change, onto, message, due["worker"] or "worker")
    if applied.conflicts:
        return Staged(onto, conflict="Your change conflicts with the branch's new tip.")
    return Staged(onto, applied.commit, change, branch.diff(change))


class Verifier:
    def __init__(
        self,
        client: AsyncClient,
        run: OpenedRun,
        allowed: Allowed,
        progress: Callable[[str], None] = lambda label: None,
    ) -> None:
        self._client, self._run, self._id = client, run, run["run"]
        self._allowed, self._progress = allowed, progress
        self._branch = (
            RunBranch(allowed.folder, run, run["git"], setup.runner(allowed.sandbox))
            if run["git"]
            else None
        )
        self._in_hand: set[str] = set()  # tokens
        self._laid_out: dict[tuple[str, str], LaidOut | str] = {}  # by token and tip
        self._room = trio.Semaphore(_AT_ONCE)
        self._warnings: list[str] = []
        for earlier in Path(tempfile.gettempdir()).glob(f"gossip-run-{self._id}-*"):
            shutil.rmtree(earlier, ignore_errors=True)

    async def give(self, verdicts: Sequence[Verdict]) -> None:
        """The owner's own verdicts."""
        client = self._client
        dues = [await client.call(GetResult(run=self._id, id=v.subtask)) for v in verdicts]
        given = sorted(zip(dues, verdicts, strict=True), key=lambda pair: not pair[0]["check"])
        for due, verdict in given:  # checks first, before the others move the tip
            id, approved, words = verdict.subtask, verdict.approved, verdict.text
            if approved and due["check"] and self._has_moved():
                self._warnings.append(f"the branch has moved, so {id} must be checked again")
                continue
            staged = await self._stage(due) if approved else None
            if staged and staged.conflict:
                approved, words = False, staged.conflict
                self._warnings.append(f"{id} no longer fits the branch, so it was sent back")
            if not await self._judge(due, approved, words, staged):
                raise Refusal(f"subtask {id!r} changed meanwhile; look again")

    def _has_moved(self) -> bool:
        git = self._run["git"]
        return bool(self._branch and git and self._branch.tip != git["seen"])

    async def attend(self, seconds: float | None) -> RunReport:
        """A check that has begun may take it past the time."""
        deadline = trio.current_time() + (math.inf if seconds is None else seconds)
        # Workers that someone else runs may come back. A spawned one needs a resume.
        stalls = self._run["has_crew"] or self._run["kind"] != "plan"
        async with trio.open_nursery() as nursery:
            while True:
                view = await self._next(deadline - trio.current_time(), stalls)
                for due in filter(self._can_settle, view["due"]):
                    await self._take(nursery, due)
                is_over = view["ended"] or (stalls and view["stalled"])
                needs_owner = await self._hand_back(view["due"])
                if is_over or needs_owner or trio.current_time() >= deadline:
                    break
        if self._branch:
            await self._next(0, stalls)  # leaves a bundle of the latest tip
        return await self._report()

    async def _next(self, seconds: float, stalls: bool) -> RunState:
        client, wait, skip = self._client, max(0, min(seconds, _FOREVER)), list(self._in_hand)
        view = await client.call(AwaitDue(run=self._id, wait=wait, skip=skip, stalls=stalls))
        counts = ", ".join(f"{count} {state}" for state, count in view["counts"].items())
        self._progress(f"run {self._id}: {counts}")
        if (branch := self._branch) and (git := view["git"]):
            branch.tip = git["tip"]
            if git["needs_bundle"]:
                bundles = await client.in_thread(partial(branch.bundle, git))
                await client.call(RecordBundles(run=self._id, commit=branch.tip, bundles=bundles))
        return view

    def _can_settle(self, due: DueView) -> bool:
        if due["awaiting"] == "check":
            return due["id"] in self._allowed.checks
        return due["awaiting"] == "merge" or self._allowed.planner is not None

    async def _take(self, nursery: trio.Nursery, due: DueView) -> None:
        if self._branch:
            await self._settle(due)
        else:
            self._in_hand.add(due["token"])
            await self._room.acquire()
            nursery.start_soon(self._settle_aside, due)

    async def _settle_aside(self, due: DueView) -> None:
        await self._settle(due)
        self._in_hand.discard(due["token"])
        self._room.release()

    async def _settle(self, due: DueView) -> None:
        planner, goal = self._allowed.planner, self._run["goal"]
        if planner and due["awaiting"] == "answer":
            answer = await planner.answer(goal, due)
            with suppress(Lost):  # if it was not taken, the question falls due again
                await self._call_aside(AnswerWorker(run=self._id, id=due["id"], text=answer))
            return
        await self._fetch_result(due)
        staged = await self._stage(due)
        if staged and staged.conflict:
            approved, words = False, staged.conflict
        elif check := self._allowed.checks.get(due["id"]):
            approved, words = await self._check(check, due, staged)
        elif planner and due["awaiting"] != "merge":
            approved, words = await planner.judge(goal, due, staged.patch if staged else b"")
        else:
            approved, words = True, ""
        await self._judge(due, approved, words, staged)

    async def _check(self, command: str, due: DueView, staged: Staged | None) -> tuple[bool, str]:
        """The worker is told what the check said, and never the check."""
        variables = {"GOSSIP_RUN": self._id, "GOSSIP_SUBTASK": due["id"]}
        result, place = (
            (due["result"] or "").encode(),
            Place(self._allowed.folder, None, self._allowed.sandbox),
        )
        with ExitStack() as held:
            if staged and self._branch:
                try:
                    workspace = await trio.to_thread.run_sync(self._branch.lease, staged.commit)
                except SetupFailed as failure:
                    return False, str(failure)
                held.enter_context(workspace)
                command, place = (
                    workspace.localize(command),
                    Place(workspace.folder, workspace, place.sandbox),
                )
            ran = await run_check(command, result, place, variables, self._allowed.check_time)
        return not ran.status, ran.complaint if ran.status else ""

    async def _judge(
        self, due: DueView, approved: bool, words: str, staged: Staged | None = None
    ) -> bool:
        commits = [staged.onto, staged.commit] if staged else []
        verdict = JudgeResult(
            run=self._id,
            id=due["id"],
            token=due["token"],
            approved=approved,
            text=words,
            commits=commits,
        )
        answer = await self._call_aside(verdict)
        if answer["applied"] and approved and staged and self._branch:
            self._branch.tip = staged.commit
            await trio.to_thread.run_sync(self._branch.follow)
        return bool(answer["applied"])

    async def _hand_back(self, dues: list[DueView]) -> dict[str, LaidOut]:
        """By token, what is laid out for the owner. A change that cannot fit is sent back.

        A git run hands back one check at a time, since approving it makes the others stale.
        """
        yours: dict[str, LaidOut] = {}
        for due in filterfalse(self._can_settle, dues):
            if self._branch and due["check"] and any("command" in y for y in yours.values()):
                continue
            key = due["token"], self._branch.tip if self._branch else ""
            if key not in self._laid_out:
                self._laid_out[key] = await self._lay_out(due)
            if isinstance(laid_out := self._laid_out[key], str):
                await self._judge(due, False, laid_out)
            else:
                yours[due["token"]] = laid_out
        return yours

    async def _lay_out(self, due: DueView) -> LaidOut | str:
        """What the owner needs to judge a result, or else why it does not fit the branch."""
        laid_out: LaidOut = {"yours": True}
        if due["awaiting"] == "check" or (self._branch and due["awaiting"] == "verdict"):
            folder = Path(tempfile.mkdtemp(prefix=f"gossip-run-{self._id}-"))
            await self._fetch_result(due)
            (folder / "result").write_bytes((due["result"] or "").encode())
            names = f"GOSSIP_RUN={self._id} GOSSIP_SUBTASK={shlex.quote(due['id'])}"
            result = shlex.quote(str(folder / "result"))
            command = f"{names} sh -c {shlex.quote(due['check'])} < {result}"
            if staged := await self._stage(due):
                if not (self._branch and staged.change):
                    return staged.conflict
                lay_out = partial(self._branch.lay_out, due["id"], staged.change, staged.onto)
                workspace = await trio.to_thread.run_sync(lay_out)
                diff = staged.patch[:_DIFF_SHOWN].decode(errors="replace")
                laid_out |= {
                    "checkout": str(workspace.folder),
                    "diff": diff,
                    "diff_size": len(staged.patch),
                }
                command = f"({workspace.shell_prefix()} {command})"
            if due["check"]:
                laid_out["command"] = command
        return laid_out

    async def _report(self) -> RunReport:
        run = await self._client.call(ReportRun(run=self._id))
        if self._branch and run["commit"]:
            self._branch.tip = run["commit"]
            self._warnings.append(await trio.to_thread.run_sync(self._branch.follow))
        yours = await self._hand_back(run["due"])
        self._progress("")
        due = [_without("token", {**each, **yours.get(each["token"], {})}) for each in run["due"]]
        warning = text.lines(*self._warnings) or None
        return cast(RunReport, _without("git", run) | {"due": due, "warning": warning})

    async def _fetch_result(self, due: DueView) -> None:
        if body := due.get("body"):
            due["result"] = await self._client.in_thread(lambda c: Transfer(c).whole("", body))

    async def _stage(self, due: DueView) -> Staged | None:
        if self._branch is None:
            return None
        return await self._client.in_thread(partial(_stage, self._branch, due))

    async def _call_aside[R](self, request: Operation[R]) -> R:
        """The verifier's own connection may be waiting for what falls due next."""
        with self._client.another() as client:
            return await client.call(request)


def _without(key: str, view: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in view.items() if name != key}

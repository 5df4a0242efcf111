"""The verifier: does for a run what the supervisor may not, until the run ends.

That is running checks, asking the planner, and making commits. A run has one verifier at a time,
in a process of its own, so it goes on when the command that started it has returned.
"""

import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import trio
from attrs import evolve

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.transfer import Transfer
from gossip.actors.verifier.allowed import Allowed
from gossip.actors.verifier.branch import RunBranch
from gossip.actors.verifier.check import Check
from gossip.actors.verifier.checker import Checker, MachineFault
from gossip.actors.verifier.examination import Examination, GitRun
from gossip.actors.verifier.exhibit import exhibit_of
from gossip.actors.verifier.final import FinalExamination
from gossip.actors.verifier.planner_usage import metered
from gossip.actors.verifier.queue import Entry, MergeQueue
from gossip.actors.worker.driver import CannotWork, Spent
from gossip.actors.workspaces.change import Unfit
from gossip.protocol.control.answers.runs import BranchView, DueView, RunState
from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.runs import (
    AnswerWorker,
    AppointVerifier,
    AwaitWork,
    GetFinalChecks,
    JudgeResult,
    PauseRun,
    RecordBundles,
    RecordFinalFinding,
    RecordFinding,
    RecordUserCommits,
)
from gossip.protocol.errors import (
    Absent,
    Lost,
    NotFound,
    Refusal,
    StoreFailed,
    Unavailable,
    Unresponsive,
    first_leaf,
)
from gossip.protocol.work.evidence import CheckRun, Doubt, Outcome, is_machine_fault
from gossip.protocol.work.proof import Finding
from gossip.protocol.work.record import Cause, Pause
from gossip.protocol.work.rest import rest_until
from gossip.protocol.work.run import VerifierTerms

ABANDONED = 24 * 3600.0  # with nothing to do for this long, it ends; a resume starts another
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 300.0  # after a fault of the machine; it doubles in between
_PLANNER_JOBS = 4
_SPENT = "nothing is left for the planner; resume it with a higher --max-tokens or --max-cost"
_SHOWN_TO_PLANNER = 150_000


class Verifier:
    def __init__(self, client: AsyncClient, run: str, allowed: Allowed, options: str = "") -> None:
        """`options` is a digest of the command's, by which a later command knows them."""
        self._client, self._id, self._allowed = client, run, allowed
        judges = allowed.planner is not None
        self._terms = VerifierTerms(os.urandom(8).hex(), allowed.commands, judges, options)
        self._consulting, self._spending = trio.Semaphore(_PLANNER_JOBS), trio.Lock()
        self._delay = _FIRST_PAUSE

    async def serve(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Until the run ends, another verifier takes over, or its owner must mend something."""
        state = await self._client.call(AppointVerifier(run=self._id, terms=self._terms))
        task_status.started()
        while True:
            try:
                return await self._verify(state)
            except Exception as group:
                error = first_leaf(group)
            if isinstance(error, Absent):  # the supervisor was stopped
                return None
            if isinstance(error, Spent):
                return await self._call(PauseRun(run=self._id, pause=Pause(Cause.BUDGET, _SPENT)))
            if not _may_pass(error):
                why = (
                    str(error)
                    if isinstance(error, Refusal | OSError)
                    else f"internal error ({error!r})"
                )
                return await self._call(PauseRun(run=self._id, pause=Pause(Cause.ERROR, why)))
            pause = Pause(Cause.FAULT, str(error), time.time() + self._delay)
            if isinstance(error, CannotWork):
                until = rest_until(error.halt, error.until or 0, 1, time.time())
                why = f"the planner rests ({error.halt.value}): {error}"
                pause = Pause(Cause.FAULT, why, max(until, pause.until))
            with suppress(Refusal):  # the journal may be on the same disk
                await self._call(PauseRun(run=self._id, pause=pause))
            await trio.sleep(max(pause.until - time.time(), 0))
            self._delay = min(2 * self._delay, _LONGEST_PAUSE)
            with suppress(Refusal):
                state = await self._client.call(AwaitWork(run=self._id, terms=self._terms))

    async def _verify(self, state: RunState) -> None:
        self._goal, in_hand = state["goal"], set[str]()
        self._git = await self._attach(state, state["git"]) if state["git"] else None
        self._checker = self._git.checker if self._git else Checker(self._allowed, self._id, None)

        def start(token: str, job: Callable[[], Awaitable[None]]) -> None:
            async def run() -> None:
                await job()
                in_hand.discard(token)
                self._delay = _FIRST_PAUSE

            in_hand.add(token)
            nursery.start_soon(run)

        async with trio.open_nursery() as nursery:
            while (
                not state["ended"]
                and state["verifier"]
                and state["verifier"]["id"] == self._terms.id
            ):
                if self._git and state["git"]:
                    self._git.branch.project.has_remote_code = state["git"]["has_remote_code"]
                for due in state["due"]:
                    start(due["token"], self._job(due))
                if (git := state["git"]) and git["final"]:
                    start(git["final"], partial(self._check_tip, git))
                if git and git["needs_bundle"]:
                    await self._bundle(git)
                began = trio.current_time()
                wait = AwaitWork(run=self._id, terms=self._terms, wait=ABANDONED, skip=[*in_hand])
                state = await self._client.call(wait)
                is_idle = not (in_hand or state["due"] or state["working"] or state["pause"])
                if is_idle and trio.current_time() - began >= ABANDONED:
                    break
            nursery.cancel_scope.cancel()
        if self._git and state["ended"] and state["tip"] and not state["attended"]:  # or it does
            self._git.branch.tip = state["tip"]
            await trio.to_thread.run_sync(self._git.branch.finish)

    async def _attach(self, state: RunState, view: BranchView) -> GitRun:
        allowed = self._allowed
        open_branch = partial(RunBranch, allowed.folder, state, view, allowed.run_setup)
        branch = await trio.to_thread.run_sync(open_branch)
        checker = Checker(allowed, self._id, branch.project)
        await self._take_user_commits(branch)
        await trio.to_thread.run_sync(branch.follow)
        return GitRun(
            self._id, view, allowed, branch, checker, MergeQueue(branch.tip, allowed.check_jobs)
        )

    async def _take_user_commits(self, branch: RunBranch) -> bool:
        """Says whether there were any."""
        onto, tip = branch.tip, await trio.to_thread.run_sync(branch.reconcile)
        if tip != onto:
            await self._call(RecordUserCommits(run=self._id, onto=onto, tip=tip))
            branch.tip = tip
            await trio.to_thread.run_sync(branch.follow)
        return tip != onto

    def _job(self, due: DueView) -> Callable[[], Awaitable[None]]:
        if due["awaiting"] in ("answer", "verdict"):
            return partial(self._consult, due)
        if self._git:  # it takes its place in the queue now, so that the order is the run's
            return partial(self._land, self._git, self._git.queue.join(), due)
        return partial(self._check, due)

    async def _check(self, due: DueView) -> None:
        """A result outside a git run."""
        result, runs = (
            (await self._whole(due["result"], due.get("body"))).encode(),
            list[CheckRun](),
        )
        for command in due["checks"]:
            runs.append(await self._checker.run(Check(command, due["id"], result)))
            if runs[-1].status:
                finding = Finding(Outcome.CHECK_FAILED, runs[-1].complaint)
                break
        else:
            is_unjudged = due["criteria"] and not due["history"][-1]["judge"]
            finding = (
                Finding(Outcome.RETURNED, doubts=(Doubt.CRITERIA,))
                if is_unjudged
                else Finding(Outcome.DONE)
            )
        await self._report(due, evolve(finding, checks=(*runs,)))

    async def _land(self, git: GitRun, entry: Entry, due: DueView) -> None:
        finding = await self._examine(git, entry, due)
        if await self._take_user_commits(git.branch):
            finding = evolve(finding, onto="")  # it is void, and the result falls due again
        git.branch.tip = await self._report(due, finding)
        await trio.to_thread.run_sync(git.branch.follow)
        if finding.outcome is Outcome.DONE and finding.onto and git.branch.tip == finding.commit:
            await trio.to_thread.run_sync(git.branch.landed, due["id"])
        git.queue.leave(entry, git.branch.tip)
        if git.queue.is_empty:
            await trio.to_thread.run_sync(git.branch.project.look_ahead)

    async def _examine(self, git: GitRun, entry: Entry, due: DueView) -> Finding:
        try:
            due["result"] = await self._whole(due["result"], due.get("body"))
            change = await self._client.in_thread(partial(git.branch.change, due))
        except Unfit as unfit:
            early = Finding(Outcome.UNFIT, str(unfit))
        except NotFound:  # it was kept from long ago
            early = Finding(Outcome.FAULT, "Your earlier result has expired. Send it again.")
        else:
            if change.files or (due["result"] or "").strip() or due["attachments"][1:]:
                return await git.queue.examine(
                    entry, lambda onto: Examination(git, entry, due, change, onto).finding()
                )
            early = Finding(Outcome.FAILED, notes=change.notes)

        async def on(onto: str) -> Finding:
            git.queue.hope(entry, "")
            return evolve(early, onto=onto)

        return await git.queue.examine(entry, on)

    async def _report(self, due: DueView, finding: Finding) -> str:
        """Returns the run's tip."""
        found = RecordFinding(run=self._id, id=due["id"], token=due["token"], finding=finding)
        return (await self._call(found))["tip"]

    async def _check_tip(self, view: BranchView) -> None:
        git = self._git
        assert git
        entry = git.queue.join()
        await git.queue.head(entry)
        git.branch.tip = view["tip"]  # the verifier that this one replaced may have moved it
        if not await self._take_user_commits(git.branch):
            final = await self._call(GetFinalChecks(run=self._id))
            for check in final["checks"]:
                check["result"] = await self._whole(check["result"], check["body"])
            finding = await FinalExamination(git, final, view["accepted"]).finding()
            if not await self._take_user_commits(git.branch):
                await trio.to_thread.run_sync(git.branch.follow)  # a ref holds it before it is done
                await self._call(RecordFinalFinding(run=self._id, finding=finding))
        git.queue.leave(entry, git.branch.tip)

    async def _bundle(self, view: BranchView) -> None:
        assert self._git
        bundles = await self._client.in_thread(partial(self._git.branch.bundle, view))
        await self._call(RecordBundles(run=self._id, commit=view["tip"], bundles=bundles))

    async def _consult(self, due: DueView) -> None:
        planner = self._allowed.planner
        assert planner
        async with (
            self._consulting,
            metered(self._client, self._id, planner, self._spending) as meter,
        ):
            if due["awaiting"] == "answer":
                answer = await planner.answer(self._goal, due, meter)
                await self._call(AnswerWorker(run=self._id, id=due["id"], text=answer))
                return
            due["result"], shown = await self._whole(due["result"], due.get("body")), ""
            if git := self._git:
                show = partial(exhibit_of, git.branch, git.view, due, _SHOWN_TO_PLANNER)
                shown, _ = await self._client.in_thread(show)
            approved, feedback = await planner.judge(self._goal, due, shown, meter)
            verdict = partial(JudgeResult, run=self._id, id=due["id"], token=due["token"])
            await self._call(verdict(approved=approved, text=feedback, judge=planner.spec))

    async def _whole(self, start: str | None, body: str | None) -> str:
        if body is None:
            return start or ""
        return await self._client.in_thread(lambda client: Transfer(client).whole("", body))

    async def _call[R](self, request: Operation[R]) -> R:
        """The verifier's own connection may be waiting for what falls due next."""
        with self._client.another() as client:
            return await client.call(request)


def _may_pass(error: BaseException) -> bool:
    """Whether it is a fault of the machine or a restart, and so worth waiting out."""
    passing = MachineFault | StoreFailed | Unavailable | Unresponsive | Lost | CannotWork
    return isinstance(error, passing) or is_machine_fault(str(error))

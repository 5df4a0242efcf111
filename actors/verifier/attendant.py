"""Attending to a run for its owner: giving verdicts, waiting, and laying out what is due."""

import math
import shlex
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import cast

import trio
from attrs import frozen

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.blocking import Client
from gossip.actors.client.transfer import Transfer
from gossip.actors.verifier.allowed import Allowed
from gossip.actors.verifier.branch import RunBranch
from gossip.actors.verifier.examination import doubts_of, printable
from gossip.actors.verifier.exhibit import exhibit_of
from gossip.actors.verifier.protected import Protection
from gossip.actors.workspaces.change import Change, Unfit
from gossip.actors.workspaces.patch import listing
from gossip.protocol.control.answers.runs import (
    BranchView,
    DueView,
    LaidOut,
    OpenedRun,
    RunReport,
    RunState,
)
from gossip.protocol.control.operations.runs import (
    AwaitDue,
    GetFinalChecks,
    GetResult,
    JudgeResult,
    RecordFinding,
    ReportRun,
)
from gossip.protocol.errors import Refusal
from gossip.protocol.work.evidence import Doubt, Outcome
from gossip.protocol.work.proof import Finding

_LOOK_AGAIN = 30.0  # so that a wait can say how long each worker has had its subtask
_RECONNECTING = 2.0  # after a restart of the supervisor, a verifier is back within this
_MAX_RESTARTS = 3
_DIFFS_SHOWN = 12_000  # characters, shared among the verdicts that are due
_LEAST_DIFF = 1500


@frozen
class Verdict:
    subtask: str
    approved: bool
    text: str = ""  # what to change


class Attendant:
    def __init__(self, client: AsyncClient, run: OpenedRun, allowed: Allowed) -> None:
        self._client, self._run, self._id = client, run, run["run"]
        git = run["git"]
        self._branch = RunBranch(allowed.folder, run, git, allowed.run_setup) if git else None
        self._laid_out: dict[tuple[str, str], tuple[DueView, LaidOut]] = {}  # by token and tip
        for earlier in Path(tempfile.gettempdir()).glob(f"gossip-run-{self._id}-*"):
            shutil.rmtree(earlier, ignore_errors=True)

    async def give(self, verdicts: Sequence[Verdict]) -> None:
        client = self._client
        dues = [await client.call(GetResult(run=self._id, id=v.subtask)) for v in verdicts]
        given = sorted(zip(dues, verdicts, strict=True), key=lambda pair: not pair[0]["checks"])
        for due, verdict in given:  # checks first, before the others move the tip
            is_vouching = verdict.approved and due["awaiting"] == "check" and not due["has_landed"]
            judge = JudgeResult(
                run=self._id,
                id=due["id"],
                token=due["token"],
                approved=verdict.approved,
                text=verdict.text,
                tree=await client.in_thread(partial(self._tree_seen, due)) if is_vouching else "",
            )
            if not (await client.call(judge))["applied"]:
                raise Refusal(f"subtask {due['id']!r} changed meanwhile; look again")

    def _tree_seen(self, due: DueView, client: Client) -> str:
        """The tree on which the owner ran a check that was handed back."""
        if not (branch := self._branch) or not (git := self._run["git"]):
            return ""
        applied = branch.apply(
            branch.change(due, client), git["seen"] or git["start"], "", "worker"
        )
        return branch.repository.resolve(f"{applied.commit}^{{tree}}") if applied.commit else ""

    async def attend(
        self,
        seconds: float | None,
        on_change: Callable[[RunState], None] = lambda state: None,
        events_after: float | None = None,
        start_verifier: Callable[[], Awaitable[None]] | None = None,
    ) -> RunReport:
        """Wait until the run ends or needs its owner. A verifier that has died is started again."""
        deadline = trio.current_time() + (math.inf if seconds is None else seconds)
        # Workers that someone else runs may come back. A spawned one needs a resume.
        stalls, restarts = self._run["has_crew"] or self._run["kind"] != "plan", 0
        while True:
            wait = max(0, min(deadline - trio.current_time(), _LOOK_AGAIN))
            state = await self._client.call(
                AwaitDue(
                    run=self._id,
                    wait=wait,
                    stalls=stalls,
                    after=events_after,
                    verifier=start_verifier is not None,
                )
            )
            on_change(state)
            events_after = state["events"][-1]["time"] if state["events"] else events_after
            if (pause := state["pause"]) and pause["cause"] == "error":
                raise Refusal(pause["reason"])
            if state["ended"] or (pause and not pause["until"]):
                break
            if start_verifier and not state["verifier"]:
                if await self._has_no_verifier():
                    if (restarts := restarts + 1) > _MAX_RESTARTS:
                        raise Refusal("the process that verifies this run keeps being ended")
                    await start_verifier()
            elif (
                await self._lay_out_all(state)
                or (stalls and state["stalled"])
                or trio.current_time() >= deadline
            ):
                break
        return await self._report(needs_verifier=start_verifier is not None)

    async def _has_no_verifier(self) -> bool:
        """One that was given more options than this command must not be replaced in haste."""
        await trio.sleep(_RECONNECTING)
        state = await self._client.call(AwaitDue(run=self._id))
        return not (
            state["verifier"] or state["ended"] or (state["pause"] and not state["pause"]["until"])
        )

    async def _report(self, needs_verifier: bool) -> RunReport:
        run, warning = await self._client.call(ReportRun(run=self._id)), None
        yours = await self._lay_out_all(run)
        if (branch := self._branch) and run["ended"]:
            warning = await trio.to_thread.run_sync(branch.follow) or None
            await trio.to_thread.run_sync(branch.finish)
            for step in (step for step in run["subtasks"] if step["state"] != "done"):
                if kept := branch.kept_edits(step["id"]):
                    step["notes"].append(f"Its edits are kept in {kept}.")
        due = [
            _without(
                {**each, "yours": each["token"] in yours, **yours.get(each["token"], {})}, "token"
            )
            for each in run["due"]
        ]
        is_stuck = run["stalled"] or (run["pause"] and not run["pause"]["until"])
        goes_on = not (run["ended"] or is_stuck or (needs_verifier and not run["verifier"]))
        report = _without(run, "git", "verifier", "events", "attended")
        return cast(RunReport, report | {"due": due, "warning": warning, "goes_on": goes_on})

    async def _lay_out_all(self, state: RunState) -> dict[str, LaidOut]:
        """By token, what is laid out for the owner. A change that cannot fit is sent back.

        A git run hands back one check at a time, since approving it makes the others stale.
        """
        git, laid_out = state["git"], {}
        if git and self._branch:
            self._branch.tip = git["tip"]
            self._branch.project.has_remote_code = git["has_remote_code"]
        yours = [due for due in state["due"] if due["yours"]]
        checks = [due for due in yours if due["awaiting"] == "check"]
        yours = [due for due in yours if not git or due not in checks[1:]]
        for due in yours:
            key = due["token"], git["tip"] if git else ""
            room = max(_DIFFS_SHOWN // len(yours), _LEAST_DIFF)
            if key not in self._laid_out:
                found = await self._client.in_thread(partial(self._lay_out, due, git, room))
                if isinstance(found, Finding):
                    id, token = due["id"], due["token"]
                    await self._client.call(
                        RecordFinding(run=self._id, id=id, token=token, finding=found)
                    )
                    continue
                self._laid_out[key] = due, found
            shown, laid_out[due["token"]] = self._laid_out[key]
            due["doubts"], due["suspects"] = shown["doubts"], shown["suspects"]
        return laid_out

    def _lay_out(
        self, due: DueView, git: BranchView | None, room: int, client: Client
    ) -> LaidOut | Finding:
        """What the owner needs to judge a result, or else why it does not fit the branch."""
        branch, is_check = self._branch, due["awaiting"] == "check"
        if due["awaiting"] == "answer" or not (is_check or git):
            return {}
        if not branch or not git:
            folder = Path(tempfile.mkdtemp(prefix=f"gossip-run-{self._id}-"))
            return {"command": self._command(due, folder.joinpath, "", client)}
        tip, laid_out = git["tip"], LaidOut()
        try:
            change = Change(tip, tip, {}) if due["has_landed"] else branch.change(due, client)
            if conflicts := branch.apply(change, tip, "", "worker").conflicts:
                feedback = (
                    f"Your change conflicts with the branch's new tip in {listing(conflicts)}."
                )
                return Finding(
                    Outcome.CONFLICT, feedback, onto=tip, conflicts=(*map(printable, conflicts),)
                )
        except Unfit as unfit:
            return Finding(Outcome.UNFIT, str(unfit), onto=tip)
        if is_check and not due["has_landed"]:
            self._add_doubts(branch, git, due, change)
        if is_check or not due["has_landed"]:
            workspace = branch.lay_out(due["id"], change, tip)
            laid_out["checkout"] = str(workspace.folder)
            if is_check:
                command = self._command(due, workspace.beside, tip, client)
                laid_out["command"] = f"({workspace.shell_prefix()} {command})"
        laid_out["diff"], laid_out["diff_size"] = exhibit_of(branch, git, due, room, client)
        return laid_out

    def _add_doubts(self, branch: RunBranch, git: BranchView, due: DueView, change: Change) -> None:
        """Nobody will check it again without its protected part, so all of that is in doubt."""
        place = branch.repository, git["tip"], git["folder"], git["protect"]
        touched = (Protection(*place, command).protected(change.files) for command in due["checks"])
        suspects = sorted({printable(path) for paths in touched for path in paths})
        doubts = doubts_of(due, not change.files) + [Doubt.PROTECTED] * bool(suspects)
        due["doubts"], due["suspects"] = [doubt.value for doubt in doubts], suspects

    def _command(
        self, due: DueView, place: Callable[[str], Path], base: str, client: Client
    ) -> str:
        """A line that runs a result's checks as the verifier would."""
        if due["has_landed"]:
            final = client.call(GetFinalChecks(run=self._id))["checks"]
            checks = [(c["command"], c["subtask"], c["result"], c["body"]) for c in final]
        else:
            checks = [(c, due["id"], due["result"] or "", due.get("body")) for c in due["checks"]]
        lines = []
        for number, (command, subtask, start, body) in enumerate(checks):
            (result := place(f"result-{number}")).write_bytes(
                Transfer(client).whole(start, body).encode()
            )
            names = f"GOSSIP_RUN={self._id} GOSSIP_SUBTASK={shlex.quote(subtask)}"
            names += f" GOSSIP_BASE={base}" * bool(base)
            lines.append(f"{names} sh -c {shlex.quote(command)} < {shlex.quote(str(result))}")
        return " && ".join(lines)


def _without(view: Mapping[str, object], *keys: str) -> dict[str, object]:
    return {name: value for name, value in view.items() if name not in keys}

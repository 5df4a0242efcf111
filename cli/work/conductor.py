"""Attending to a run: doing what the supervisor may not, until the owner is needed.

That is running checks, asking the planner, and everything that touches a git repository.
"""

import math
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

import trio
from attrs import field, frozen

from gossip.cli import text, transfer
from gossip.cli.context import Context
from gossip.cli.work import process
from gossip.cli.work.branch import Branch, Staged
from gossip.cli.work.line import Line
from gossip.cli.work.planner import Planner
from gossip.protocol.errors import Refusal

type Json = dict[str, Any]

_AT_ONCE = 4  # checks or verdicts; a git run takes them in turn, since each moves the tip
_FOREVER = 1e9
_DIFF_SHOWN = 6000


@frozen
class Powers:
    """What this command line has allowed."""

    checks: Mapping[str, str] = field(factory=dict)  # by subtask, from the plan that it names
    check_time: float = 600.0
    planner: Planner | None = None


class Conductor:
    def __init__(self, context: Context, run: Json, powers: Powers) -> None:
        self._context, self._run, self._id, self._powers = context, run, run["run"], powers
        self._branch = Branch(Path(context.path(".")), run) if run["git"] else None
        self._in_hand: set[str] = set()  # tokens
        self._laid_out: dict[tuple[str, str], Json] = {}  # by token and tip
        self._room = trio.Semaphore(_AT_ONCE)
        self._warnings: list[str] = []
        for earlier in Path(tempfile.gettempdir()).glob(f"gossip-run-{self._id}-*"):
            shutil.rmtree(earlier, ignore_errors=True)

    async def give(self, verdicts: list[tuple[str, bool, str]]) -> None:
        """The owner's own verdicts: each a subtask, whether it is approved, and what to change."""
        with Line(self._context) as line:
            dues = [await line.call("run.result", run=self._id, id=id) for id, _, _ in verdicts]
            given = sorted(zip(dues, verdicts, strict=True), key=lambda pair: not pair[0]["check"])
            for due, (id, approved, words) in given:  # checks first, before the others move the tip
                if approved and due["check"] and self._has_moved():
                    self._warnings.append(f"the branch has moved, so {id} must be checked again")
                    continue
                with self._scratch() as folder:
                    staged = await self._stage(line, due, Path(folder)) if approved else None
                if staged and staged.misfit:
                    approved, words = False, staged.misfit
                    self._warnings.append(f"{id} no longer fits the branch, so it was sent back")
                if not await self._judge(line, due, approved, words, staged):
                    raise Refusal(f"subtask {id!r} changed meanwhile; look again")

    def _has_moved(self) -> bool:
        return self._branch is not None and self._branch.tip != self._run["git"]["seen"]

    async def attend(self, seconds: float | None) -> Json:
        """Returns the report. A check that has begun may take it past the time."""
        deadline = trio.current_time() + (math.inf if seconds is None else seconds)
        # Workers that someone else runs may come back. A spawned one needs a resume.
        stalls = self._run["has_crew"] or self._run["kind"] != "plan"
        with Line(self._context) as line:
            async with trio.open_nursery() as nursery:
                while True:
                    view = await self._next(line, deadline - trio.current_time(), stalls)
                    for due in filter(self._can_settle, view["due"]):
                        await self._take(nursery, line, due)
                    is_over = view["state"] != "waiting" or (stalls and view["stalled"])
                    needs_owner = await self._hand_back(line, view["due"])
                    if is_over or needs_owner or trio.current_time() >= deadline:
                        break
            if self._branch:
                await self._next(line, 0, stalls)  # leaves a bundle of the latest tip
            return await self._report(line)

    async def _next(self, line: Line, seconds: float, stalls: bool) -> Json:
        wait, skip = max(0, min(seconds, _FOREVER)), list(self._in_hand)
        view: Json = await line.call("run.due", run=self._id, wait=wait, skip=skip, stalls=stalls)
        counts = ", ".join(f"{count} {state}" for state, count in view["counts"].items())
        self._context.progress(f"run {self._id}: {counts}")
        if branch := self._branch:
            branch.tip = view["git"]["tip"]
            if view["git"]["needs_bundle"]:
                bundles = await line.do(partial(branch.bundle, earlier=view["git"]["bundles"]))
                await line.call("run.bundled", run=self._id, commit=branch.tip, bundles=bundles)
        return view

    def _can_settle(self, due: Json) -> bool:
        if due["awaiting"] == "check":
            return due["id"] in self._powers.checks
        return due["awaiting"] == "merge" or self._powers.planner is not None

    async def _take(self, nursery: trio.Nursery, line: Line, due: Json) -> None:
        if self._branch:
            await self._settle(line, due)
        else:
            self._in_hand.add(due["token"])
            await self._room.acquire()
            nursery.start_soon(self._settle_aside, due)

    async def _settle_aside(self, due: Json) -> None:
        with Line(self._context) as line:
            await self._settle(line, due)
        self._in_hand.discard(due["token"])
        self._room.release()

    async def _settle(self, line: Line, due: Json) -> None:
        planner, goal = self._powers.planner, self._run["goal"]
        if planner and due["awaiting"] == "answer":
            answer = await planner.answer(goal, due)
            await line.call("run.answer", run=self._id, id=due["id"], text=answer)
            return
        await self._fetch_result(line, due)
        with self._scratch() as folder:
            staged = await self._stage(line, due, Path(folder))
            if staged and staged.misfit:
                approved, words = False, staged.misfit
            elif check := self._powers.checks.get(due["id"]):
                approved, words = await self._check(check, due, staged)
            elif planner and due["awaiting"] != "merge":
                approved, words = await planner.judge(goal, due, staged.patch if staged else b"")
            else:
                approved, words = True, ""
        await self._judge(line, due, approved, words, staged)

    async def _check(self, command: str, due: Json, staged: Staged | None) -> tuple[bool, str]:
        """The worker is told what the check said, and never the check."""
        folder = staged.folder if staged else Path(self._context.path("."))
        environment = {**os.environ, "GOSSIP_RUN": self._id, "GOSSIP_SUBTASK": due["id"]}
        with trio.move_on_after(self._powers.check_time):
            result = due["result"].encode()
            try:
                ended = await process.run(process.shell(command), result, folder, environment)
            except process.Flood as flood:
                return False, f"The check failed: {flood}"
            return not ended.status, ended.complaint("The check") if ended.status else ""
        return False, f"The check did not end in {self._powers.check_time:g} s."

    async def _judge(
        self, line: Line, due: Json, approved: bool, words: str, staged: Staged | None = None
    ) -> bool:
        commits = [staged.onto, staged.commit] if staged else []
        verdict = {"approved": approved, "text": words, "commits": commits}
        answer = await line.call(
            "run.judge", run=self._id, id=due["id"], token=due["token"], **verdict
        )
        if answer["applied"] and approved and staged and self._branch:
            self._branch.tip = staged.commit
            await trio.to_thread.run_sync(self._branch.follow)
        return bool(answer["applied"])

    async def _hand_back(self, line: Line, dues: list[Json]) -> dict[str, Json]:
        """By token, what is laid out for the owner. A change that cannot fit is sent back.

        A git run hands back one check at a time, since approving it makes the others stale.
        """
        yours: dict[str, Json] = {}
        for due in filterfalse(self._can_settle, dues):
            if self._branch and due["check"] and any("command" in y for y in yours.values()):
                continue
            key = due["token"], self._branch.tip if self._branch else ""
            if key not in self._laid_out:
                self._laid_out[key] = await self._lay_out(line, due)
            if misfit := self._laid_out[key].get("misfit"):
                await self._judge(line, due, False, misfit)
            else:
                yours[due["token"]] = self._laid_out[key]
        return yours

    async def _lay_out(self, line: Line, due: Json) -> Json:
        """What the owner needs to judge a result, or else the `misfit`."""
        laid_out: Json = {}
        if due["awaiting"] == "check" or (self._branch and due["awaiting"] == "verdict"):
            folder = Path(tempfile.mkdtemp(prefix=f"gossip-run-{self._id}-"))
            await self._fetch_result(line, due)
            (folder / "result").write_bytes(due["result"].encode())
            names = f"GOSSIP_RUN={self._id} GOSSIP_SUBTASK={shlex.quote(due['id'])}"
            result = shlex.quote(str(folder / "result"))
            command = f"{names} sh -c {shlex.quote(due['check'])} < {result}"
            if staged := await self._stage(line, due, folder / "checkout"):
                if staged.misfit:
                    return {"misfit": staged.misfit}
                diff = staged.patch[:_DIFF_SHOWN].decode(errors="replace")
                laid_out = {
                    "checkout": str(staged.folder),
                    "diff": diff,
                    "diff_size": len(staged.patch),
                }
                command = f"(cd {shlex.quote(str(staged.folder))} && {command})"
            laid_out |= {"command": command} if due["check"] else {}
        return laid_out

    async def _report(self, line: Line) -> Json:
        report: Json = await line.call("run.report", run=self._id)
        if self._branch:
            self._branch.tip = report["commit"]
            self._warnings.append(await trio.to_thread.run_sync(self._branch.follow))
        yours = await self._hand_back(line, report["due"])
        for due in report["due"]:
            due |= yours[due["token"]] | {"yours": True} if due["token"] in yours else {}
        self._context.progress("")
        del report["git"]
        return report | {"warning": text.lines(*self._warnings) or None}

    async def _fetch_result(self, line: Line, due: Json) -> None:
        if body := due.get("body"):
            due["result"] = await line.do(lambda context: _whole(context, body))

    async def _stage(self, line: Line, due: Json, folder: Path) -> Staged | None:
        if self._branch is None:
            return None
        return await line.do(partial(self._branch.stage, due=due, folder=folder))

    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="gossip-check-", ignore_cleanup_errors=True)


def _whole(context: Context, body: str) -> str:
    view = {"body": body}
    transfer.whole(context, view, "text", "body")
    return view["text"]

"""Trying a git run's setup and checks on its starting commit, before any worker is paid."""

from collections.abc import Sequence
from pathlib import Path

import trio

from gossip.actors.verifier.allowed import Allowed
from gossip.actors.verifier.check import Check
from gossip.actors.verifier.checker import Checker
from gossip.actors.workspaces.project import Project
from gossip.actors.workspaces.repository import Repository
from gossip.actors.workspaces.setup import SetupFailed
from gossip.actors.workspaces.wanted import Recipe
from gossip.protocol import text
from gossip.protocol.control.answers.runs import TriedCheck
from gossip.protocol.work.evidence import CheckRun
from gossip.protocol.work.plan import Plan
from gossip.protocol.work.record import Branch
from gossip.protocol.work.trial import obstacle

_RUN = "trial"


async def try_plan(
    plan: Plan, branch: Branch, allowed: Allowed, checks: Sequence[str]
) -> list[TriedCheck]:
    """Each of these checks once. If the setup fails, that is all that is tried."""
    recipe = Recipe(_RUN, branch.start, branch.folder, branch.setup, branch.copy)
    project = Project(Repository.at(Path(branch.checkout)), recipe, allowed.run_setup)
    checker, tried = Checker(allowed, _RUN, project), {}
    briefs = "\n".join([plan.goal, *(subtask.brief for subtask in plan.subtasks)])
    owners = {subtask.check: subtask.id for subtask in plan.subtasks}

    async def try_check(command: str) -> None:
        subtask = owners.get(command) or next(iter(owners.values()), "")
        ran = await checker.run(Check(command, subtask, base=branch.tip), branch.tip)
        tried[command] = _view(ran, obstacle(ran, briefs, bool(branch.setup)))

    began = trio.current_time()
    try:
        (await trio.to_thread.run_sync(project.lease, branch.tip)).release()
    except SetupFailed as failure:
        return [_view(CheckRun(branch.setup, 1, 0, str(failure)), "the setup fails")]
    setup = CheckRun(branch.setup, 0, round(trio.current_time() - began, 3), "")
    async with trio.open_nursery() as nursery:
        for command in checks:
            nursery.start_soon(try_check, command)
    return [_view(setup, "")] * bool(branch.setup) + [tried[command] for command in checks]


def problems(tried: Sequence[TriedCheck]) -> list[str]:
    return [
        text.lines(
            f"`{text.line(check['command'], 200)}` cannot run on the starting commit: {why}.",
            text.quote(check["output"][-1500:]),
            "Mend the plan. If a subtask is to add what is missing, say so in its brief.",
        )
        for check in tried
        if (why := check["obstacle"])
    ]


def _view(ran: CheckRun, why: str) -> TriedCheck:
    return {
        "command": ran.command,
        "status": ran.status,
        "seconds": ran.seconds,
        "output": ran.output,
        "obstacle": why or None,
    }

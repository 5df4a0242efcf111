"""Starting or resuming a run, and attending to it: for the command, its MCP tool and the API."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from attrs import field, frozen

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import WhenAbsent
from gossip.actors.client.transfer import Transfer
from gossip.actors.confinement import launch
from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.confinement.widening import Widening
from gossip.actors.runtime import program
from gossip.actors.verifier import branch, spawn
from gossip.actors.verifier.planner import Planner
from gossip.actors.verifier.verifier import Allowed, Verdict, Verifier
from gossip.actors.worker.drivers.harness import HarnessDriver
from gossip.cli.output import runs
from gossip.protocol.control.operations.runs import (
    AnswerWorker,
    CancelRun,
    CheckStaff,
    ResumeRun,
    Staff,
    StartRun,
)
from gossip.protocol.errors import Refusal, Usage
from gossip.protocol.work import plan as plans
lazy from gossip.protocol.control.answers.runs import OpenedRun, RunReport


@frozen
class Options:
    """The options of `gossip orchestrate`."""

    workers: Sequence[str] = ()
    spawn: Sequence[str] = ()
    write: bool = False
    wait: float | None = None
    check_timeout: float = 600.0
    planner: Planner | None = None
    resume: str = ""
    approve: Sequence[str] = ()
    revise: Sequence[tuple[str, str]] = ()
    answer: Sequence[tuple[str, str]] = ()
    cancel: bool = False
    widening: Widening = field(factory=Widening)


@frozen
class GivenPlan:
    plan: plans.Plan
    source: str = ""  # its file


def load(given: Mapping[str, object] | str | os.PathLike[str]) -> GivenPlan:
    if isinstance(given, Mapping):
        return GivenPlan(plans.read(json.dumps(dict(given))))
    return GivenPlan(plans.read(Path(given).read_text("utf-8-sig")), os.path.abspath(given))


def staff(transfer: Transfer, options: Options) -> Staff:
    for spec in options.spawn:
        HarnessDriver.of(spec)  # refused now, rather than after the run has begun
    if options.spawn:
        Sandbox(options.widening, transfer.client.home).refuse_if_absent()
    by_tool = not transfer.permissions.may_run_commands
    return Staff(workers=options.workers, spawn=options.spawn, write=options.write, by_tool=by_tool)


def write_plan(
    transfer: Transfer, options: Options, goal: str, git: bool, checks: bool
) -> GivenPlan:
    """A planner's turn costs money, so this first refuses what would be refused after it."""
    assert options.planner
    transfer.client.call(CheckStaff(staff=staff(transfer, options)))
    if git:
        branch.begin(_folder(transfer))
    transfer.progress("planning", 0, 0)
    return GivenPlan(program.run(partial(options.planner.plan, goal, git, checks)))


def run_plan(transfer: Transfer, given: GivenPlan | None, options: Options) -> RunReport:
    judged = [*options.approve, *(id for id, _ in options.revise)]
    if len(set(judged)) < len(judged):
        raise Usage("give each subtask one verdict")
    client, named, plan = transfer.client, staff(transfer, options), given.plan if given else None
    runs_code = plan and plan.git and (plan.setup or any(s.check for s in plan.subtasks))
    if not options.cancel and runs_code and transfer.permissions.may_run_commands:
        program.run(partial(launch.prove, Sandbox(options.widening, client.home)))
    if options.cancel:
        client.call(CancelRun(run=options.resume))
    if given and not options.resume:
        begin = partial(branch.begin, _folder(transfer), given.plan.setup, given.plan.copy)
        git = begin() if given.plan.git else None
        run = client.call(StartRun(plan=given.plan, staff=named, source=given.source, git=git))
    else:
        run = client.call(ResumeRun(run=options.resume, plan=plan, staff=named))
    subtasks = plan.subtasks if plan and transfer.permissions.may_run_commands else ()
    return attend(transfer, run, options, {s.id: s.check for s in subtasks if s.check})


def attend(
    transfer: Transfer, run: OpenedRun, options: Options, checks: Mapping[str, str] = frozendict()
) -> RunReport:
    """Start the run's spawned workers, and verify its results until its owner is needed."""
    client, folder = transfer.client, _folder(transfer)
    allowed = Allowed(
        folder,
        checks,
        options.check_timeout,
        options.planner,
        Sandbox(options.widening, client.home),
    )
    verdicts = [Verdict(id, True) for id in options.approve]
    verdicts += [Verdict(id, False, words) for id, words in options.revise]

    async def verify() -> RunReport:
        with AsyncClient.beside(client, WhenAbsent.RECOVER) as own:
            verifier = Verifier(own, run, allowed, lambda label: transfer.progress(label, 0, 0))
            await verifier.give(verdicts)
            return await verifier.attend(options.wait)

    with _resumable(run):
        for id, words in options.answer:
            client.call(AnswerWorker(run=run["run"], id=id, text=words))
        spawn.start(client, str(folder), run, options.widening)
        client.close()  # while it is open, the run counts as attended
        return program.run(verify)


def _folder(transfer: Transfer) -> Path:
    return Path(transfer.permissions.path("."))


@contextmanager
def _resumable(run: OpenedRun) -> Iterator[None]:
    """Whatever stops a command, its user learns how to take the run up again."""
    advice = f"the run goes on: `{runs.resume(run)}`"
    try:
        yield
    except Refusal as refusal:
        refusal.args = (f"{refusal}\n{advice}",)
        raise
    except KeyboardInterrupt:
        print(f"\n{advice}", file=sys.stderr)
        raise

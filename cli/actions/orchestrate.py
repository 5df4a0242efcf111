"""Starting or resuming a run, and attending to it: for the command, its MCP tool and the API."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import trio
from attrs import evolve, frozen

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.blocking import Client
from gossip.actors.client.dialer import WhenAbsent
from gossip.actors.client.liveness import unless_frozen
from gossip.actors.client.transfer import Transfer
from gossip.actors.confinement import launch
from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.runtime import program
from gossip.actors.verifier import branch, spawn, trial
from gossip.actors.verifier.attendant import Attendant, Verdict
from gossip.cli.actions import spending, verifying
from gossip.cli.actions.run_options import Options
from gossip.cli.output import plans as shown_plans
from gossip.cli.output import runs
from gossip.protocol import codec, text
from gossip.protocol.control.operations.runs import (
    AnswerWorker,
    CancelRun,
    CheckStaff,
    PeekRun,
    ResumeRun,
    Staff,
    StartRun,
)
from gossip.protocol.errors import Refusal, Usage
from gossip.protocol.work import plan as plans
from gossip.protocol.work.record import Branch
from gossip.protocol.work.usage import TokenUsage
lazy from gossip.protocol.control.answers.runs import (
    DryRun,
    OpenedRun,
    PlannedSubtask,
    RunEvent,
    RunReport,
    RunState,
    TriedCheck,
    WorkerView,
)

_PLANS_KEPT = 200  # of those that planners wrote
_REDRAW = 1.0  # seconds


@frozen
class GivenPlan:
    plan: plans.Plan
    source: str = ""  # its file
    tried: Sequence[str] = ()  # checks that have had their trial
    planning: TokenUsage | None = None  # what it cost to write


@frozen
class Listener:
    """Who is told of a run as it goes."""

    say: Callable[[str], None] = lambda words: None
    follow: Callable[[RunEvent], None] | None = None
    has_terminal: bool = False  # for a line of progress


_NOBODY = Listener()


def load(given: Mapping[str, object] | str | os.PathLike[str]) -> GivenPlan:
    if isinstance(given, Mapping):
        return GivenPlan(plans.read(json.dumps(dict(given))))
    return GivenPlan(plans.read(Path(given).read_text("utf-8-sig")), os.path.abspath(given))


def staff(transfer: Transfer, options: Options, planning: TokenUsage | None = None) -> Staff:
    limits = spending.limits(transfer.client, options, planning)
    if options.spawn:
        Sandbox(options.widening, transfer.client.home).refuse_if_absent()
    by_tool = not transfer.permissions.may_run_commands
    return Staff(
        workers=options.workers,
        spawn=options.spawn,
        write=options.write,
        by_tool=by_tool,
        limits=limits,
    )


def write_plan(
    transfer: Transfer, options: Options, outline: plans.Plan, checks: bool, listener: Listener
) -> GivenPlan:
    """Have the planner add subtasks to an outline.

    Its turn costs money, so this first refuses what would be refused after it.
    """
    transfer.client.call(CheckStaff(staff=staff(transfer, options)))
    if git := _begin(transfer, outline):
        _refuse_obstacles(_try(transfer, options, outline, git))
    transfer.progress("planning", 0, 0)
    planner = _mandate(transfer, options, None).allowed.planner
    assert planner
    meter = spending.planning_meter(transfer.client, options, planner)
    write = partial(planner.plan, outline.goal, outline.git, checks, meter)
    written = program.run(partial(spending.planned, write, options.wait, listener.say))
    plan = evolve(outline, subtasks=written.subtasks)
    path = _save(plan, Path(transfer.client.home, "plans"))
    listener.say(
        text.lines(f"The planner's plan is saved in {path}:", shown_plans.outline(_planned(plan)))
    )
    return GivenPlan(plan, str(path), outline.checks, meter.usage)


def _save(plan: plans.Plan, folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    for old in sorted(folder.glob("*.json"))[:-_PLANS_KEPT]:
        old.unlink(missing_ok=True)
    path = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.json"
    path.write_text(json.dumps(codec.plain(plan), indent=2) + "\n")
    return path


def dry_run(transfer: Transfer, given: GivenPlan, options: Options) -> DryRun:
    """All that a run does before it starts a worker."""
    plan, named = given.plan, staff(transfer, options)
    plans.chain_lengths({subtask.id: subtask for subtask in plan.subtasks})
    workers: list[WorkerView] = []
    problems, git = [], _begin(transfer, plan)
    try:
        workers = transfer.client.call(CheckStaff(staff=named, plan=plan))["workers"]
    except Refusal as refusal:
        problems.append(str(refusal))
    tried = _try(transfer, options, plan, git) if git else []
    return {
        "dry_run": True,
        "goal": plan.goal,
        "plan": given.source or None,
        "start": git.start if git else None,
        "setup": plan.setup,
        "check": plan.check,
        "subtasks": _planned(plan),
        "workers": workers,
        "checks": tried,
        "problems": problems + trial.problems(tried),
        "warning": (git and branch.left_out(_folder(transfer))) or None,
    }


def _planned(plan: plans.Plan) -> list[PlannedSubtask]:
    return [
        {
            "id": subtask.id,
            "title": subtask.subject,
            "brief": subtask.brief,
            "after": [*subtask.after],
            "worker": subtask.worker or None,
            "check": subtask.check,
            "criteria": subtask.criteria,
        }
        for subtask in plan.subtasks
    ]


def run_plan(
    transfer: Transfer, given: GivenPlan | None, options: Options, listener: Listener = _NOBODY
) -> RunReport:
    judged = [*options.approve, *(id for id, _ in options.revise)]
    if len(set(judged)) < len(judged):
        raise Usage("give each subtask one verdict")
    began, left_out = time.time(), ""
    if given and not options.resume:
        run = _start(transfer, given, options)
        left_out = branch.left_out(_folder(transfer)) if run["git"] else ""
        listener.say(text.lines(runs.opening(run), left_out))
    else:
        run = _resume(transfer, given, options)
    report = attend(transfer, run, options, given.plan if given else None, listener, began)
    return report | {"warning": text.lines(left_out, report["warning"]) or None}


def _start(transfer: Transfer, given: GivenPlan, options: Options) -> OpenedRun:
    plan, named = given.plan, staff(transfer, options, given.planning)
    if git := _begin(transfer, plan):
        transfer.client.call(CheckStaff(staff=named, plan=plan))  # it is quicker than the trial
        _refuse_obstacles(_try(transfer, options, plan, git, given.tried))
    start = StartRun(plan=plan, staff=named, source=given.source, git=git, flags=options.flags)
    return transfer.client.call(start)


def _resume(transfer: Transfer, given: GivenPlan | None, options: Options) -> OpenedRun:
    client, named = transfer.client, staff(transfer, options)
    if options.cancel:
        client.call(CancelRun(run=options.resume))
    elif given and transfer.permissions.may_run_commands:
        _try_edits(transfer, options, given.plan)
    return client.call(
        ResumeRun(
            run=options.resume,
            plan=given.plan if given else None,
            staff=named,
            retry=options.retry,
            source=given.source if given else "",
            flags=options.flags,
        )
    )


def _try_edits(transfer: Transfer, options: Options, plan: plans.Plan) -> None:
    """What is new in an edited plan gets the same trial, on the run's tip."""
    run = transfer.client.call(PeekRun(run=options.resume))
    if not (view := run["git"]) or not _commands(plan):
        return
    if {*_commands(plan)} <= {*run["commands"]}:
        program.run(partial(launch.prove, Sandbox(options.widening, transfer.client.home)))
    else:
        branch.RunBranch(_folder(transfer), run, view)  # refused if this is another repository
        git = Branch(view["repository"], view["start"], view["tip"], checkout=view["checkout"])
        git.folder, git.setup = view["folder"], plan.setup or view["setup"]
        git.copy = plan.copy or (*view["copy"],)
        _refuse_obstacles(_try(transfer, options, plan, git, run["commands"]))


def _begin(transfer: Transfer, plan: plans.Plan) -> Branch | None:
    if plan.git:
        return branch.begin(_folder(transfer), plan.setup, plan.copy)
    if plan.setup or plan.copy or plan.protect:
        raise Refusal('setup, copy and protect are for git runs; add "git": true, or --git')
    return None


def _try(
    transfer: Transfer, options: Options, plan: plans.Plan, git: Branch, tried: Sequence[str] = ()
) -> list[TriedCheck]:
    mandate = _mandate(transfer, options, plan)
    if not mandate.commands or git.setup not in ("", *mandate.commands):
        return []
    transfer.progress("trying the checks on the starting commit", 0, 0)
    checks = [command for command in plan.checks if command not in tried]
    return program.run(partial(trial.try_plan, plan, git, mandate.allowed, checks))


def _refuse_obstacles(tried: Sequence[TriedCheck]) -> None:
    if problems := trial.problems(tried):
        raise Refusal(text.lines(*problems, "No worker was started."))


def attend(
    transfer: Transfer,
    run: OpenedRun,
    options: Options,
    plan: plans.Plan | None = None,
    listener: Listener = _NOBODY,
    began: float = 0,
) -> RunReport:
    """Start the run's spawned workers and its verifier, and wait until its owner is needed."""
    client, mandate = transfer.client, _mandate(transfer, options, plan)
    verdicts = [Verdict(id, True) for id in options.approve]
    verdicts += [Verdict(id, False, words) for id, words in options.revise]
    needs_verifier = bool(run["git"] or mandate.commands or options.planner) and not run["ended"]

    def on_change(state: RunState) -> None:
        for event in state["events"] if listener.follow else ():
            assert listener.follow
            listener.follow(event)

    async def show_progress() -> None:
        """Cost and workers change with no event to wait for, so this asks at intervals."""
        with AsyncClient.beside(client, WhenAbsent.REFUSE) as own:
            while True:
                with suppress(Refusal):
                    transfer.progress(runs.progress(await own.call(PeekRun(run=run["run"]))), 0, 0)
                await trio.sleep(_REDRAW)

    async def start_verifier() -> None:
        await trio.to_thread.run_sync(verifying.start, mandate, run["owner"], run["run"])

    async def wait() -> RunReport:
        with AsyncClient.beside(client, WhenAbsent.RECOVER) as own:
            attendant = Attendant(own, run, mandate.allowed)
            await attendant.give(verdicts)
            if needs_verifier and not mandate.is_met_by(run["verifier"]):
                await start_verifier()
            client.close()  # while it is open, the run counts as attended
            after = began if listener.follow else None
            restart = start_verifier if needs_verifier else None
            async with trio.open_nursery() as nursery:
                if listener.has_terminal:
                    nursery.start_soon(show_progress)
                attend = partial(attendant.attend, options.wait, on_change, after, restart)
                report = await unless_frozen(own, attend)
                nursery.cancel_scope.cancel()
            return report

    with _resumable(client, run, needs_verifier, listener):
        for id, words in options.answer:
            client.call(AnswerWorker(run=run["run"], id=id, text=words))
        spawn.start(client, str(mandate.folder), run, options.widening)
        return program.run(wait)


def _mandate(transfer: Transfer, options: Options, plan: plans.Plan | None) -> verifying.Mandate:
    commands = _commands(plan) if plan and transfer.permissions.may_run_commands else ()
    return verifying.Mandate(transfer.client.home, _folder(transfer), commands, options)


def _commands(plan: plans.Plan) -> tuple[str, ...]:
    return (*filter(None, (plan.setup, *plan.checks)),)


def _folder(transfer: Transfer) -> Path:
    return Path(transfer.permissions.path(".")).absolute()


@contextmanager
def _resumable(
    client: Client, run: OpenedRun, needs_verifier: bool, listener: Listener
) -> Iterator[None]:
    """Whatever stops a command, its user learns what becomes of the run."""

    def advice() -> str:
        how = "the run waits for you"
        with suppress(Refusal), Client(client.home, client.caller, WhenAbsent.REFUSE) as own:
            now = own.call(PeekRun(run=run["run"]))
            if now["ended"]:
                how = "the run has ended, and this shows its report"
            elif not (now["pause"] or now["stalled"] or any(due["yours"] for due in now["due"])):
                how = "the run goes on" if now["verifier"] or not needs_verifier else how
        return f"{how}: `{runs.resume(run)}`"

    try:
        yield
    except Refusal as refusal:
        refusal.args = (f"{refusal}\n{advice()}",)
        raise
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(words := advice())  # for a script's traceback
        listener.say(f"\n{words}")
        raise

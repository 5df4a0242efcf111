"""What `gossip orchestrate` does with its arguments."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from gossip.cli import transfer
from gossip.cli.command import Usage
from gossip.cli.context import FAILED, WAITING, Context
from gossip.cli.mcp.context import ToolContext
from gossip.cli.work import branch, crew, line, report
from gossip.cli.work.conductor import Conductor, Powers
from gossip.cli.work.planner import Planner
from gossip.protocol import codec
from gossip.protocol import plan as plans
from gossip.protocol.errors import Refusal

type Json = dict[str, Any]

_RESULT_CAP = 16_000


def orchestrate(context: Context, args: Namespace) -> Json:
    _check_usage(args)
    staff = crew.staff(context, args)
    planner = Planner(args.planner, Path(context.path("."))) if args.planner else None
    plan = _plan(context, args, planner)
    if args.cancel:
        context.call("run.cancel", run=args.resume)
    run = _open(context, args, plan, staff)
    may_check = plan and not isinstance(context, ToolContext)
    checks = {s.id: s.check for s in plan.subtasks if s.check} if plan and may_check else {}
    verdicts = [(id, True, "") for id in args.approve or ()]
    verdicts += [(id, False, words) for id, words in args.revise or ()]

    async def conduct() -> Json:
        conductor = Conductor(context, run, Powers(checks, args.check_timeout, planner))
        await conductor.give(verdicts)
        return await conductor.attend(args.wait)

    with resumable(run):
        for id, words in args.answer or ():
            context.call("run.answer", run=run["run"], id=id, text=words)
        crew.start(context, run)
        context.client.close()  # while it is open, the run counts as attended
        outcome = line.run(conduct)
    if args.report:
        _save_report(context, outcome, args.report)
    return _conclude(context, outcome, args.cancel)


@contextmanager
def resumable(run: Json) -> Iterator[None]:
    """Whatever stops a command, its user learns how to take the run up again."""
    advice = f"the run goes on: `{report.resume(run)}`"
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"{refusal}\n{advice}") from None
    except KeyboardInterrupt:
        print(f"\n{advice}", file=sys.stderr)
        raise


def _check_usage(args: Namespace) -> None:
    if not args.resume and (args.approve or args.revise or args.answer or args.cancel):
        raise Usage("--approve, --revise, --answer and --cancel go with --resume RUN")
    if args.goal and (args.plan or args.resume or not args.planner):
        raise Usage("--goal starts a run with no PLAN, and needs --planner HARNESS[:MODEL]")
    if args.allow_checks and not args.goal:
        raise Usage("--allow-checks goes with --goal; the checks of a PLAN run when you name it")
    if not (args.plan or args.goal or args.resume):
        raise Usage("give a PLAN, --goal TEXT, --resume RUN or --list")
    judged = [*(args.approve or ()), *(id for id, _ in args.revise or ())]
    if len(set(judged)) < len(judged):
        raise Usage("give each subtask one verdict")


def _plan(context: Context, args: Namespace, planner: Planner | None) -> plans.Plan | None:
    if args.plan:
        plan = plans.read(context.document(context.open(args.plan), "plan"))
        return evolve(plan, git=plan.git or args.git)
    if not (args.goal and planner):
        return None
    # A planner's turn costs money, so first refuse what would be refused after it.
    context.call("run.muster", staff=crew.staff(context, args), git=args.git)
    if args.git:
        branch.begin(Path(context.path(".")))
    context.progress("planning")
    return line.run(partial(planner.plan, args.goal, args.git, args.allow_checks))


def _open(context: Context, args: Namespace, plan: plans.Plan | None, staff: Json) -> Json:
    loose = plan and codec.plain(plan)
    if args.resume:
        return context.call("run.resume", run=args.resume, plan=loose, staff=staff)
    git = branch.begin(Path(context.path("."))) if plan and plan.git else None
    source = os.path.abspath(args.plan) if args.plan and os.path.isfile(args.plan) else ""
    return context.call("run.start", plan=loose, staff=staff, source=source, git=git)


def _save_report(context: Context, outcome: Json, path: str) -> None:
    whole = [dict(subtask) for subtask in outcome["subtasks"]]
    for subtask in (subtask for subtask in whole if subtask.get("truncated")):
        if subtask["task"] and subtask["state"] == "done":
            task = context.call("task.show", id=subtask["task"])
            transfer.whole(context, task, "result", "result_body")
            subtask["result"] = task["result"]
    markdown = report.markdown(outcome | {"subtasks": whole}, whole=True) + "\n"
    transfer.save(context, [{"name": f"{outcome['run']}.md", "text": markdown}], path)


def _conclude(context: Context, outcome: Json, canceled: bool) -> Json:
    for subtask in (*outcome["subtasks"], *outcome["due"]):
        subtask.pop("body", None)
        subtask.pop("token", None)
        if len(subtask["result"] or "") > _RESULT_CAP:
            subtask |= {"result": subtask["result"][:_RESULT_CAP], "truncated": True}
    if outcome["state"] == "waiting":
        context.status = WAITING
    elif outcome["state"] == "failed" and not canceled:
        context.status = FAILED
        print(f"gossip: {report.headline(outcome)}; the report says why", file=sys.stderr)
    return outcome

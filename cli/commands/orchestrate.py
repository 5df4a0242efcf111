import os
import re
import sys
lazy from argparse import Namespace
lazy from pathlib import Path

lazy from attrs import evolve

from gossip.actors.client.transfer import refuse_to_replace
from gossip.cli.command import WORK, Arg, Command, flag, seconds
from gossip.cli.context import FAILED, WAITING, listed
from gossip.cli.inputs import sandbox_flags, worker_flags
from gossip.cli.inputs.force import FORCE
from gossip.cli.output import runs
from gossip.protocol import pasted
from gossip.protocol.control.operations.runs import ListRuns
from gossip.protocol.errors import Usage
lazy from gossip.actors.confinement.sandbox import Sandbox
lazy from gossip.actors.verifier.planner import Planner
lazy from gossip.cli.actions import orchestrate
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.runs import RunList, RunReport
lazy from gossip.protocol.work import plan as plans

_PAIR = {"nargs": 2, "action": "append", "metavar": ("ID", "TEXT")}


_RESULT_CAP = 16_000


def _orchestrate(context: Context, args: Namespace) -> RunReport | RunList:
    if args.list:
        return context.call(ListRuns())
    _check_usage(args)
    if args.report and not args.force:
        _check_report_path(context, args)
    sandbox = Sandbox(sandbox_flags.widening(args), context.client.home)
    options = orchestrate.Options(
        widening=sandbox.options,
        workers=listed(args.workers),
        spawn=listed(args.spawn),
        write=args.write,
        wait=args.wait,
        check_timeout=args.check_timeout,
        planner=Planner(args.planner, Path(context.path(".")), sandbox) if args.planner else None,
        resume=args.resume or "",
        approve=args.approve or (),
        revise=args.revise or (),
        answer=args.answer or (),
        cancel=args.cancel,
    )
    report = orchestrate.run_plan(context.transfer, _plan(context, args, options), options)
    if args.report:
        _save_report(context, report, args.report)
    return _conclude(context, report, args.cancel)


def _check_usage(args: Namespace) -> None:
    if not args.resume and (args.approve or args.revise or args.answer or args.cancel):
        raise Usage("--approve, --revise, --answer and --cancel go with --resume RUN")
    if args.goal and (args.plan or args.resume or not args.planner):
        raise Usage("--goal starts a run with no PLAN, and needs --planner HARNESS[:MODEL]")
    if args.allow_checks and not args.goal:
        raise Usage("--allow-checks goes with --goal; the checks of a PLAN run when you name it")
    if not (args.plan or args.goal or args.resume):
        raise Usage("give a PLAN, --goal TEXT, --resume RUN or --list")


def _plan(
    context: Context, args: Namespace, options: orchestrate.Options
) -> orchestrate.GivenPlan | None:
    if args.goal:
        return orchestrate.write_plan(
            context.transfer, options, args.goal, args.git, args.allow_checks
        )
    if not args.plan:
        return None
    plan = plans.read(context.document(context.open(args.plan), "plan"))
    source = os.path.abspath(args.plan) if os.path.isfile(args.plan) else ""
    return orchestrate.GivenPlan(evolve(plan, git=plan.git or args.git), source)


def _check_report_path(context: Context, args: Namespace) -> None:
    """Before the run, so that a refusal costs nothing. A run may replace its own earlier report."""
    path = context.path(args.report)
    if args.resume and os.path.isfile(path):
        with open(path, errors="replace") as earlier:
            if re.match(rf"# .*\n+run {re.escape(pasted.unwrap(args.resume))}", earlier.read(1000)):
                return
    refuse_to_replace(path, args.report)


def _save_report(context: Context, report: RunReport, path: str) -> None:
    whole = [subtask.copy() for subtask in report["subtasks"]]
    for subtask in whole:
        if subtask.get("truncated") and subtask["task"] and subtask["state"] == "done":
            subtask["result"] = context.agent.show_task(subtask["task"])["result"]
    markdown = runs.markdown(report | {"subtasks": whole}, whole=True) + "\n"
    context.transfer.save(
        [context.transfer.text_file(f"{report['run']}.md", markdown)], path, force=True
    )


def _conclude(context: Context, report: RunReport, canceled: bool) -> RunReport:
    for subtask in (*report["subtasks"], *report["due"]):
        subtask.pop("body", None)
        if len(result := subtask["result"] or "") > _RESULT_CAP:
            subtask["result"], subtask["truncated"] = result[:_RESULT_CAP], True
    if not report["ended"]:
        context.status = WAITING
    elif report["state"] == "failed" and not canceled:
        context.status = FAILED
        print(f"gossip: {runs.headline(report)}; the report says why", file=sys.stderr)
    return report


COMMANDS = [
    Command(
        "orchestrate",
        "Run a plan of subtasks on other agents",
        WORK,
        _orchestrate,
        runs.render,
        [
            Arg("plan", "a JSON or TOML file, or - for stdin", nargs="?", metavar="PLAN"),
            *worker_flags.ARGS,
            Arg("--approve", "accept a subtask's result", action="append", metavar="ID"),
            Arg("--revise", "send it back, saying what to change", **_PAIR),
            Arg("--answer", "answer its worker's question", **_PAIR),
            flag("--cancel", "call the run off"),
            flag("--list", "list your runs"),
            Arg("--goal", "have the planner write the plan for this", metavar="TEXT"),
            Arg("--planner", "it also gives the verdicts", metavar="HARNESS[:MODEL]"),
            flag("--allow-checks", "run the check commands that the planner writes"),
            flag("--git", 'build a branch, as "git": true in a plan does'),
            flag("--write", "let spawned workers edit this folder; in a git run they need not"),
            Arg(
                "--check-timeout",
                "for each (default 600)",
                type=seconds,
                default=600.0,
                metavar="S",
            ),
            Arg("--report", "save the whole report, in Markdown", metavar="PATH"),
            FORCE,
        ],
        "It returns when the run ends, or with status 3 when a verdict or an answer is due. "
        "Checks run only from a PLAN that this command names, so name it again with --resume.",
    )
]

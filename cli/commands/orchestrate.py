import os
import re
lazy from argparse import Namespace

lazy from attrs import evolve

from gossip.actors.client.transfer import refuse_to_replace
from gossip.cli.command import WORK, Arg, Command, count, flag, seconds
from gossip.cli.context import FAILED, WAITING, listed
from gossip.cli.inputs import sandbox_flags, worker_flags
from gossip.cli.inputs.force import FORCE
from gossip.cli.output import runs
from gossip.protocol import pasted
from gossip.protocol.control.operations.runs import ListRuns
from gossip.protocol.errors import Usage
lazy from gossip.cli.actions import orchestrate, staffing
lazy from gossip.cli.actions.run_options import Options
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.runs import DryRun, RunList, RunReport
lazy from gossip.protocol.work import plan as plans

_PAIR = {"nargs": 2, "action": "append", "metavar": ("ID", "TEXT")}
_RESULT_CAP = 16_000
_CHECK_TIME, _CHECK_JOBS = 600.0, 16
# A verifier that has to be started again gets only what its command gives, so advice repeats these.
_REPEATED = "--planner --check --setup --check-timeout --check-jobs --env --read --net --unconfined"


def _orchestrate(context: Context, args: Namespace) -> RunReport | RunList | DryRun:
    if args.list:
        return context.call(ListRuns())
    _check_usage(args)
    if args.report and not args.force:
        _check_report_path(context, args)
    options = Options(
        workers=listed(args.workers),
        spawn=listed(args.spawn),
        write=args.write,
        wait=args.wait,
        check_timeout=args.check_timeout,
        check_jobs=args.check_jobs,
        planner=args.planner or "",
        resume=args.resume or "",
        approve=args.approve or (),
        revise=args.revise or (),
        answer=args.answer or (),
        cancel=args.cancel,
        retry=listed([*ids for ids in args.retry]) if args.retry else None,
        max_tokens=args.max_tokens,
        max_cost=args.max_cost,
        timeout=args.timeout,
        widening=sandbox_flags.widening(args),
    )
    say, given = context.say, _read_plan(context, args)  # a bad plan must not make anyone join
    if not args.resume:
        staffing.enter(context, options, say)
    if args.goal:
        options = staffing.pick(context.client, options, say)
        args.planner = options.planner
    options = evolve(options, flags=_flags(args))
    listener = orchestrate.Listener(
        say, context.emit if args.follow else None, context.has_terminal
    )
    if args.goal:
        outline = plans.Plan((), args.goal, args.git, args.setup or "", args.check or "")
        transfer = context.transfer
        given = orchestrate.write_plan(transfer, options, outline, args.allow_checks, listener)
    if args.dry_run and given:
        tried = orchestrate.dry_run(context.transfer, given, options)
        if tried["problems"]:
            context.status = FAILED
            say("gossip: this run would not start; the output says why")
        return tried
    report = orchestrate.run_plan(context.transfer, given, options, listener)
    if args.report:
        _save_report(context, report, args.report)
    return _conclude(context, report, args.cancel)


def _check_usage(args: Namespace) -> None:
    is_retry = bool(args.retry)
    if not args.resume and (args.approve or args.revise or args.answer or args.cancel or is_retry):
        raise Usage("--approve, --revise, --answer, --retry and --cancel go with --resume RUN")
    if is_retry and args.cancel:
        raise Usage("give --retry or --cancel, not both")
    if args.goal and (args.plan or args.resume):
        raise Usage("--goal starts a new run, so it goes with neither a PLAN nor --resume")
    if args.allow_checks and not args.goal:
        raise Usage("--allow-checks goes with --goal; the checks of a PLAN run when you name it")
    if not (args.plan or args.goal or args.resume):
        raise Usage("give a PLAN, --goal TEXT, --resume RUN or --list")
    if (args.check or args.setup) and not (args.plan or args.goal):
        raise Usage("--check and --setup go with a PLAN or --goal")
    if args.dry_run and args.resume:
        raise Usage("--dry-run tries a new run, so it does not go with --resume")


def _flags(args: Namespace) -> list[str]:
    words = []
    for arg in (arg for arg in COMMANDS[0].args if arg.name in _REPEATED.split()):
        if (value := getattr(args, arg.dest)) and value != arg.options.get("default"):
            values = value if isinstance(value, list) else [value]
            words += [arg.name if each is True else f"{arg.name}={each}" for each in values]
    return words


def _read_plan(context: Context, args: Namespace) -> orchestrate.GivenPlan | None:
    if not args.plan:
        return None
    plan = plans.read(context.document(context.open(args.plan), "plan"))
    setup, check = args.setup or plan.setup, args.check or plan.check
    source = os.path.abspath(args.plan) if os.path.isfile(args.plan) else ""
    return orchestrate.GivenPlan(
        evolve(plan, git=plan.git or args.git, setup=setup, check=check), source
    )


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
        context.say(f"gossip: {runs.headline(report)}; the report says why")
    return report


COMMANDS = [
    Command(
        "orchestrate",
        "Have other agents carry out a goal or a plan, and check their work",
        WORK,
        _orchestrate,
        runs.render,
        [
            Arg("plan", "a JSON or TOML file, or - for stdin", nargs="?", metavar="PLAN"),
            *worker_flags.ARGS,
            Arg("--approve", "accept a subtask's result", action="append", metavar="ID"),
            Arg("--revise", "send it back, saying what to change", **_PAIR),
            Arg("--answer", "answer its worker's question", **_PAIR),
            Arg(
                "--retry",
                "take failed subtasks up again: these, or else all",
                nargs="*",
                default=[],
                action="append",
                metavar="ID",
            ),
            flag("--cancel", "call the run off"),
            flag("--list", "list your runs, as `gossip runs` does"),
            Arg("--goal", "have the planner write the plan for this", metavar="TEXT"),
            Arg(
                "--planner",
                "it plans and gives the verdicts (default for --goal: one that is installed)",
                metavar="HARNESS[:MODEL]",
            ),
            flag("--allow-checks", "run the check commands that the planner writes"),
            flag("--git", 'build a branch, as "git": true in a plan does'),
            Arg(
                "--check", "must pass for every subtask, and on the last commit", metavar="COMMAND"
            ),
            Arg("--setup", "prepares each workspace of a git run", metavar="COMMAND"),
            flag("--dry-run", "show the plan and the workers, try the checks, and stop"),
            flag("--follow", "print each event as it happens"),
            flag("--write", "let spawned workers edit this folder; in a git run they need not"),
            Arg(
                "--check-timeout",
                "for each (default 600)",
                type=seconds,
                default=_CHECK_TIME,
                metavar="S",
            ),
            Arg(
                "--check-jobs",
                "checks at once (default 16)",
                type=count,
                default=_CHECK_JOBS,
                metavar="N",
            ),
            Arg("--report", "save the whole report, in Markdown", metavar="PATH"),
            FORCE,
        ],
        "Try `gossip orchestrate --goal 'Fix the parser' --git --check 'npm test'`, which needs no "
        "join and picks from the harnesses that are installed. "
        "It returns when the run ends, or with status 3 when a verdict or an answer is due. "
        "Checks run only from a PLAN that a command has named, so name it again with --resume.",
    )
]

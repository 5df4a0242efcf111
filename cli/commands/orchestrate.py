lazy from argparse import Namespace

from gossip.cli.command import WORK, Arg, Command, flag, seconds
from gossip.cli.work import report, staffing
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.work.orchestrate import orchestrate

_PAIR = {"nargs": 2, "action": "append", "metavar": ("ID", "TEXT")}


def _orchestrate(context: Context, args: Namespace) -> Json:
    if args.list:
        return context.call("run.list")
    return orchestrate(context, args)


COMMANDS = [
    Command(
        "orchestrate",
        "Run a plan of subtasks on other agents",
        WORK,
        _orchestrate,
        report.render,
        [
            Arg("plan", "a JSON or TOML file, or - for stdin", nargs="?", metavar="PLAN"),
            *staffing.ARGS,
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
        ],
        "It returns when the run ends, or with status 3 when a verdict or an answer is due. "
        "Checks run only from a PLAN that this command names, so name it again with --resume.",
    )
]

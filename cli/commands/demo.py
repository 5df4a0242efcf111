import os
import shlex
import shutil
lazy from argparse import Namespace

from gossip.cli.command import WATCH, Arg, Command, flag
from gossip.cli.context import FAILED
from gossip.cli.output import terminal
from gossip.protocol import text
from gossip.protocol.errors import Refusal
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.demo import run

_NEXT = """Now with real agents, in a repository of yours:
  gossip orchestrate --goal 'Fix the failing tests' --git --check 'npm test'
  gossip plug    # let the agents that you run yourself talk to each other
  gossip top     # watch them, and step in"""


def _demo(context: Context, args: Namespace) -> Json:
    def tell(words: str) -> None:
        if not context.as_json:
            context.write(f"{text.line(words)}\n")

    if not shutil.which("git"):
        raise Refusal("the demo builds a branch, so it needs git; install git 2.38 or later")
    if (keep := os.path.abspath(args.keep) if args.keep else "") and os.path.lexists(keep):
        raise Refusal(f"{args.keep} exists; give --keep a new folder")
    if args.no_tui or args.json or not terminal.is_interactive():
        report = run.narrated(tell, keep)
    else:
        report = run.watched(context.client.caller, keep)
    if report and report["state"] != "done":
        context.status = FAILED
    return report and report | {"kept": keep or None}


def _render(report: Json) -> str:
    if not report:
        return f"The demo was stopped, and its processes and files are gone.\n\n{_NEXT}"
    rows = [
        (step["id"], step["state"], step["evidence"], step["worker"], step["result"].strip())
        for step in report["subtasks"]
        if step["result"]
    ]
    limited, killed, branch = report["limited"], report["killed"], report["branch"]
    ending = "The demo's files are gone; `gossip demo --keep DIR` keeps the repository."
    if report["kept"]:
        ending = f"To merge it: git -C {shlex.quote(report['kept'])} merge {branch}"
    return text.lines(
        f"\n{report['goal']}: {report['state']}\n",
        text.table(("SUBTASK", "STATE", "EVIDENCE", "WORKER", "RESULT"), rows) + "\n",
        *(
            f"{id} passed only with a weakened test, and was sent back."
            for id in report["sent_back"]
        ),
        limited
        and f"{limited['worker']} met a limit in {limited['subtask']}; its edits were kept.",
        killed and f"{killed['worker']} was killed during {killed['subtask']}; another took over.",
        f"\nThe branch {branch} has these commits:",
        *(f"  {commit}" for commit in report["log"]),
        f"{ending}\n",
        _NEXT,
    )


COMMANDS = [
    Command(
        "demo",
        "Watch five agents build a checked branch; it needs no account, key or network",
        WATCH,
        _demo,
        _render,
        [
            flag("--no-tui", "print what happens, with no live screen"),
            Arg("--keep", "leave a copy of the repository in this new folder", metavar="DIR"),
        ],
        "Four scripted workers make a small library's tests pass, in a temporary folder. One "
        "cheats, one meets a usage limit and one is killed. Your own gossips are not touched.",
        as_member=False,
    )
]

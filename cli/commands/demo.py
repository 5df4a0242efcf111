lazy from argparse import Namespace

from gossip.cli.command import WATCH, Command, flag
from gossip.cli.context import FAILED
from gossip.cli.output import terminal
from gossip.protocol import text
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.demo import run

_NEXT = """Now with real agents:
  gossip plug    # set up Claude Code, Codex, Gemini, pi and others
  gossip join    # have each agent run this in one repository
  gossip top     # watch them, and step in
  gossip ask 'Why is CI slow?' --spawn claude --spawn codex
  gossip orchestrate --goal 'Add tests' --planner claude --spawn codex --git"""


def _demo(context: Context, args: Namespace) -> Json:
    def tell(words: str) -> None:
        if not context.as_json:
            context.write(f"{text.line(words)}\n")

    if args.no_tui or args.json or not terminal.is_interactive():
        report = run.narrated(tell)
    else:
        report = run.watched(context.client.caller)
    if report and report["state"] != "done":
        context.status = FAILED
    return report


def _render(report: Json) -> str:
    if not report:
        return f"The demo was stopped, and its processes and files are gone.\n\n{_NEXT}"
    rows = [
        (step["id"], step["state"], step["worker"], step["attempts"], step["result"])
        for step in report["subtasks"]
    ]
    killed = report["killed"]
    return text.lines(
        f"\n{report['goal']}: {report['state']}\n",
        text.table(("SUBTASK", "STATE", "WORKER", "ATTEMPTS", "RESULT"), rows) + "\n",
        *(f"{id} failed its check and was sent back." for id in report["sent_back"]),
        killed and f"{killed['worker']} was killed during {killed['subtask']}; another took over.",
        "The demo's processes and files are gone.\n",
        _NEXT,
    )


COMMANDS = [
    Command(
        "demo",
        "Watch five agents run a checked plan; it needs no account, key or network",
        WATCH,
        _demo,
        _render,
        [flag("--no-tui", "print what happens, with no live screen")],
        "It runs two supervisors and four scripted workers in a temporary folder. One result is "
        "sent back, and one worker is killed. Your own gossips are not touched.",
        as_member=False,
    )
]

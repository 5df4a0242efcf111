lazy from argparse import Namespace

from gossip.cli import command, text
from gossip.cli.command import ATTACH, WORK, Command
from gossip.cli.work import report, staffing
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.work.panel import consult


def _ask(context: Context, args: Namespace) -> Json:
    panel, replies = consult(context, args, "ask")
    answers = [{"from": r["id"], "text": r["result"], "task": r["task"]} for r in replies]
    return {"answers": answers, **panel}


def _render(panel: Json) -> str:
    share = report.OUTPUT_CAP // (len(panel["answers"]) or 1)
    answers = (f"{a['from']}:\n{report.excerpt(a, a['text'], share)}" for a in panel["answers"])
    return text.lines(*answers, report.stragglers(panel))


COMMANDS = [
    Command(
        "ask",
        "Put one question to several peers at once",
        WORK,
        _ask,
        _render,
        [*command.text("the question"), ATTACH, *staffing.ARGS],
    )
]

lazy from argparse import Namespace

from gossip.cli import command
from gossip.cli.command import ATTACH, WORK, Command
from gossip.cli.inputs import worker_flags
from gossip.cli.output import run_report, runs
from gossip.protocol import text
lazy from gossip.cli.actions.consult import consult
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.runs import Answers, PeerAnswer


def _ask(context: Context, args: Namespace) -> Answers:
    panel, replies = consult(context, args, "ask")
    answers: list[PeerAnswer] = [{"from": r.peer, "text": r.text, "task": r.task} for r in replies]
    return {"answers": answers, **panel}


def _render(panel: Answers) -> str:
    share = run_report.OUTPUT_CAP // (len(panel["answers"]) or 1)
    answers = (f"{a['from']}:\n{run_report.excerpt(a, a['text'], share)}" for a in panel["answers"])
    return text.lines(*answers, runs.stragglers(panel))


COMMANDS = [
    Command(
        "ask",
        "Put one question to several peers at once",
        WORK,
        _ask,
        _render,
        [*command.text("the question"), ATTACH, *worker_flags.ARGS],
    )
]

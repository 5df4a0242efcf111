lazy from argparse import Namespace
lazy from typing import cast

lazy from attrs import asdict

from gossip.cli import command
from gossip.cli.command import ATTACH, WORK, Command
from gossip.cli.inputs import worker_flags
from gossip.cli.output import run_report, runs
from gossip.protocol import text
from gossip.protocol.errors import Malformed
lazy from gossip.cli.actions.consult import consult
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.runs import Review, ReviewFinding
lazy from gossip.protocol.work import review


def _review(context: Context, args: Namespace) -> Review:
    panel, replies = consult(context, args, "review")
    reviews = {}
    for reply in replies:
        try:
            reviews[reply.peer] = review.read(reply.text)
        except Malformed as error:  # it was read once, but its body may have expired since
            panel["failed"].append({"from": reply.peer, "reason": str(error)})
    merged = [cast(ReviewFinding, asdict(finding)) for finding in review.merge(reviews)]
    return {"findings": merged, "reviewers": list(reviews), **panel}


def _render(panel: Review) -> str:
    shown, room = [], run_report.OUTPUT_CAP
    for number, finding in enumerate(panel["findings"], 1):
        words = text.lines(finding["title"], finding["location"], finding["scenario"])
        shown.append(
            f"{number}. {finding['severity']}, confidence {finding['confidence']:.2g}, "
            f"found by {', '.join(finding['reviewers'])}\n{text.quote(words)}"
        )
        if (room := room - len(shown[-1])) < 0:
            break
    left = len(panel["findings"]) - len(shown)
    return text.lines(
        f"{text.counted(len(panel['findings']), 'finding')} from "
        f"{text.counted(len(panel['reviewers']), 'reviewer')}",
        *shown,
        left and f"{left} more: `{runs.resume(panel)} --json` has them all",
        runs.stragglers(panel),
    )


COMMANDS = [
    Command(
        "review",
        "Have peers look for the flaws in a plan, diff or proposal",
        WORK,
        _review,
        _render,
        [*command.text("what to review"), ATTACH, *worker_flags.ARGS],
        "Duplicates are merged. Findings rank by severity, confidence, and how many found them.",
    )
]

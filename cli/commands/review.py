lazy from argparse import Namespace

lazy from attrs import asdict

from gossip.cli import command, text
from gossip.cli.command import ATTACH, WORK, Command
from gossip.cli.work import report, staffing
from gossip.protocol.errors import Malformed
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.work.panel import consult
lazy from gossip.protocol import review


def _review(context: Context, args: Namespace) -> Json:
    panel, replies = consult(context, args, "review")
    reviews = {}
    for reply in replies:
        try:
            reviews[reply["id"]] = review.read(reply["result"])
        except Malformed as error:  # it was read once, but its body may have expired since
            panel["failed"].append({"from": reply["id"], "reason": str(error)})
    merged = [asdict(finding) for finding in review.merge(reviews)]
    return {"findings": merged, "reviewers": list(reviews), **panel}


def _render(panel: Json) -> str:
    shown, room = [], report.OUTPUT_CAP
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
        f"{len(panel['findings'])} finding(s) from {len(panel['reviewers'])} reviewer(s)",
        *shown,
        left and f"{left} more: `{report.resume(panel)} --json` has them all",
        report.stragglers(panel),
    )


COMMANDS = [
    Command(
        "review",
        "Have peers look for the flaws in a plan, diff or proposal",
        WORK,
        _review,
        _render,
        [*command.text("what to review"), ATTACH, *staffing.ARGS],
        "Duplicates are merged. Findings rank by severity, confidence, and how many found them.",
    )
]

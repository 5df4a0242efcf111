"""A run in words: what is due while it waits, and a report in Markdown once it has ended."""

import shlex
import time
from collections.abc import Mapping

from gossip.protocol import text
lazy from gossip.protocol.control.answers.runs import (
    Panel,
    ReportedDue,
    RunList,
    RunReport,
    RunSummary,
    SubtaskView,
)

OUTPUT_CAP = 20_000
_SUBTASKS_SHOWN = 50
_DUE = frozendict(
    {"answer": "a question", "verdict": "a verdict", "check": "a check", "merge": "a commit"}
)


def render(run: RunReport | RunList) -> str:
    if "runs" in run:
        return _listing(run)
    return _waiting(run) if not run["ended"] else markdown(run)


def markdown(run: RunReport, whole: bool = False) -> str:
    """Unless it is `whole`, what went wrong comes first and the rest is cut to fit."""
    subtasks = run["subtasks"]
    troubled = [subtask for subtask in subtasks if subtask["state"] == "failed"]
    others = [subtask for subtask in subtasks if subtask["state"] != "failed"]
    shown = subtasks if whole else (troubled + others)[:_SUBTASKS_SHOWN]
    share = 0 if whole else OUTPUT_CAP // len(shown)
    left = len(subtasks) - len(shown)
    sections = [
        f"# {text.line(run['goal'], 200) or 'Run ' + run['run']}",
        text.lines(headline(run), _branch(run), run["warning"]),
        *(_section(subtask, share) for subtask in shown),
        f"{left} more subtasks: `{resume(run)} --report PATH` saves them all" if left else "",
    ]
    return "\n\n".join(filter(None, sections))


def headline(run: RunSummary) -> str:
    counts = ", ".join(f"{count} {state}" for state, count in run["counts"].items())
    return f"run {run['run']} {'canceled' if run['canceled'] else run['state']}: {counts}"


def resume(run: RunSummary | Panel) -> str:
    words = ["orchestrate", run.get("plan")] if run["kind"] == "plan" else [run["kind"]]
    return text.escape(
        shlex.join(["gossip", *(str(word) for word in words if word), "--resume", run["run"]])
    )


def excerpt(subtask: Mapping[str, object], words: str, share: int) -> str:
    """A worker's words. A margin costs room too, so they are cut after it is added."""
    quoted = text.quote(words[: share or None])
    if not share or (len(quoted) <= share and not subtask.get("truncated")):
        return quoted
    return f"{quoted[:share]}\ntruncated: see `gossip task show {subtask['task']}`"


def _branch(run: RunSummary) -> str:
    return f"branch {run['branch']} at {run['commit'][:12]}" if run["commit"] else ""


def _section(subtask: SubtaskView, share: int) -> str:
    by = subtask["attempts"] and f"by {subtask['worker']}, in {subtask['attempts']} attempt(s)"
    words = subtask["result"] if subtask["state"] == "done" else subtask["reason"]
    return text.lines(
        f"## {text.line(subtask['id'])}: {subtask['state']}",
        by,
        words and f"```\n{excerpt(subtask, words, share)}\n```",
        subtask.get("files") and f"files: `gossip task fetch {subtask['task']} --output PATH`",
    )


def _waiting(run: RunReport) -> str:
    due = run["due"]
    kinds = {item["awaiting"] for item in due if item.get("yours")}
    options = ["--approve ID", "--revise ID TEXT"] * bool(kinds - {"answer"})
    options += ["--answer ID TEXT"] * ("answer" in kinds)
    more = run["counts"].get("returned", 0) + run["counts"].get("asking", 0) - len(due)
    advice = f"next: `{resume(run)}`"
    if options:
        advice += f" with {' or '.join(options)}; each is repeatable"
    elif run["stalled"]:
        advice += ": no worker is there, so that starts spawned ones again; or add --workers"
    elif not due:
        advice += " to wait again; it goes on meanwhile, and your inbox says when something is due"
    return text.lines(
        headline(run),
        _branch(run),
        run["warning"],
        *(_due(item, OUTPUT_CAP // len(due)) for item in due),
        more and f"{more} more are due",
        advice,
    )


def _due(due: ReportedDue, share: int) -> str:
    heading = f"{text.line(due['id'])} ({due['worker']}, attempt {due['attempts']})"
    heading += f" awaits {_DUE[due['awaiting'] or '']}" if due["awaiting"] != "answer" else " asks"
    if not due.get("yours"):
        return heading
    if due["awaiting"] == "answer":
        return text.lines(heading, excerpt(due, due["question"], share))
    diff = due.get("diff")
    return text.lines(
        heading,
        due["criteria"] and f"criteria: {text.line(due['criteria'], 500)}",
        excerpt(due, due["result"] or "", share // (2 if diff else 1)),
        diff and text.quote(diff)[: share // 2],
        "checkout" in due and f"its change ({text.size(due['diff_size'])}) is in {due['checkout']}",
        "command" in due and f"run this, and approve on exit 0: {text.escape(due['command'])}",
    )


def _listing(answer: RunList) -> str:
    rows = [
        (
            run["run"],
            "canceled" if run["canceled"] else run["state"],
            run["kind"],
            f"{run['counts'].get('done', 0)}/{sum(run['counts'].values())}",
            text.age(time.time() - run["created"]),
            text.line(run["goal"], 48),
            resume(run) if not run["ended"] else "",
        )
        for run in answer["runs"]
    ]
    return text.lines(
        text.table(("RUN", "STATE", "KIND", "DONE", "AGE", "GOAL", "NEXT"), rows) or "no runs",
        answer["remaining"] and f"{answer['remaining']} older",
    )


def stragglers(panel: Panel) -> str:
    """The peers of a review or a question who have not replied."""
    run = panel["run"]
    return text.lines(
        *(f"{f['from']} failed:\n{text.quote(f['reason'][:300])}" for f in panel["failed"]),
        *(
            f"{q['from']} asks:\n{text.quote(q['text'][:1000])}\n"
            f"next: `gossip orchestrate --resume {run} --answer {q['from']} TEXT`"
            for q in panel["questions"]
        ),
        panel["pending"]
        and f"still to come: {', '.join(panel['pending'])}\nnext: `{resume(panel)}` to wait again",
    )

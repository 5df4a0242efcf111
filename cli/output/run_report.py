"""A run's report in Markdown: what each subtask did, and the evidence that it is done."""

from collections.abc import Mapping, Sequence

from gossip.cli.output import usage
from gossip.protocol import text
lazy from gossip.protocol.control.answers.runs import (
    AttemptView,
    CheckView,
    RunReport,
    RunSummary,
    SubtaskView,
)

OUTPUT_CAP = 20_000
_SUBTASKS_SHOWN, _FILES_SHOWN, _ATTEMPTS_SHOWN, _FINAL_SHOWN = 50, 12, 4, 20
_OUTCOMES = frozendict(
    {
        "failed": "failed",
        "unfit": "could not be used",
        "check-failed": "failed its check",
        "revised": "was sent back by a verdict",
        "regression": "landed, and broke another check",
        "conflict": "lost a race with another change, which cost no attempt",
        "fault": "met a fault of its machine, which cost no attempt",
        "limited": "met a limit, which cost no attempt",
        "paused": "was paused, which cost no attempt",
        "moved": "went to another worker, which cost no attempt",
        "rejected": "was rejected, which cost no attempt",
        "canceled": "was canceled",
    }
)


def markdown(run: RunReport, headline: str, resume: str, whole: bool = False) -> str:
    """Unless it is `whole`, what went wrong comes first and the rest is cut to fit.

    The whole report is for other people, so it gives no command that only the owner could run.
    """
    subtasks = run["subtasks"]
    troubled_first = sorted(subtasks, key=lambda subtask: subtask["state"] != "failed")
    shown = subtasks if whole else troubled_first[:_SUBTASKS_SHOWN]
    share = 0 if whole else OUTPUT_CAP // len(shown)
    left = len(subtasks) - len(shown)
    can_retry = run["state"] == "failed" and not whole
    sections = [
        f"# {text.line(run['goal'], 200) or 'Run ' + run['run']}",
        text.lines(headline, branch(run), run["warning"]),
        _tally(subtasks),
        usage.of_run(run),
        *(_section(subtask, share) for subtask in shown),
        left and f"{left} more subtasks: `{resume} --report PATH` saves them all",
        _final(run, whole),
        can_retry and f"`{resume} --retry` takes up what did not succeed, with its work kept.",
        merging(run),
    ]
    return "\n\n".join(str(section) for section in sections if section)


def branch(run: RunReport) -> str:
    return f"branch {run['branch']} at {run['commit'][:12]}" if run["commit"] else ""


def excerpt(subtask: Mapping[str, object], words: str, share: int) -> str:
    """A worker's words. A margin costs room too, so they are cut after it is added."""
    quoted = text.quote(words[: share or None])
    if not share or (len(quoted) <= share and not subtask.get("truncated")):
        return quoted
    where = f": see `gossip task show {subtask['task']}`" if subtask["task"] else ""
    return f"{quoted[:share]}\ntruncated{where}"


def outcome(word: str) -> str:
    return _OUTCOMES.get(word, f"is {word}")


def check_lines(checks: Sequence[CheckView], flaky: Sequence[str] = ()) -> list[str]:
    """The last run of each check, with and without the protected part of the change."""
    last = {(check["command"], bool(check["without"])): check for check in checks}
    lines = [_check_line(check) for check in last.values()]
    return lines + [
        f"- {code(c)} is flaky: it failed, and then passed on the same tree" for c in flaky
    ]


def code(words: str) -> str:
    """Text that stays text in Markdown, whoever chose it."""
    flat = text.line(words, 200)
    fence = next(fence for count in range(1, 202) if (fence := "`" * count) not in flat)
    return f"`{flat}`" if fence == "`" else f"{fence} {flat} {fence}"


def paths(names: Sequence[str], most: int = _FILES_SHOWN) -> str:
    left = len(names[most:]) if most else 0
    return ", ".join(map(code, names[: most or None])) + f" and {left:,} more" * bool(left)


def _check_line(check: CheckView) -> str:
    if check["by_owner"]:
        return f"- {code(check['command'])} was run by the owner, and not by gossip"
    how = f"failed with status {check['status']}" if check["status"] else "passed"
    without = f" without the changes to {paths(check['without'], 4)}" * bool(check["without"])
    said = check["output"].strip().rpartition("\n")[2].strip("= ")
    line = f"- {code(check['command'])} {how}{without} in {check['seconds']:.1f} s"
    return f"{line}: {code(said)}" if said else line


def _tally(subtasks: Sequence[SubtaskView]) -> str:
    kinds = [subtask["evidence"] for subtask in subtasks if subtask["evidence"]]
    counts = ", ".join(f"{kinds.count(kind)} {kind}" for kind in sorted(set(kinds)))
    return counts and f"Evidence: {counts}."


def _section(subtask: SubtaskView, share: int) -> str:
    is_done, history, count = subtask["state"] == "done", subtask["history"], subtask["attempts"]
    last, files = history[-1] if history else None, subtask["files"]
    evidence = f", {subtask['evidence']}" if subtask["evidence"] else ""
    listed = paths(files, _FILES_SHOWN if share else 0)
    facts = [
        count and f"- by {subtask['worker']}, in {count} attempt{'s' * (count > 1)}",
        (spent := usage.brief(subtask["usage"])) and f"- used {spent}",
        subtask["commit"] and f"- commit {subtask['commit'][:12]}: {code(subtask['title'])}",
        files and f"- files: {listed}",
        *check_lines(last["checks"] if last else (), subtask["flaky"]),
        is_done and last and last["judge"] and f"- approved by {_judge(last['judge'])}",
        *(_earlier(attempt) for attempt in history[:-1][-_ATTEMPTS_SHOWN if share else 0 :]),
        *(f"- {text.line(note)}" for note in subtask["notes"]),
    ]
    words = subtask["result"] if is_done else subtask["reason"]
    is_fetchable = share and subtask["task"] and subtask["attachments"] and not subtask["commit"]
    return text.lines(
        f"## {text.line(subtask['id'])}: {subtask['state']}{evidence}",
        *facts,
        words and f"```\n{excerpt(subtask, words, share)}\n```",
        is_fetchable and f"files: `gossip task fetch {subtask['task']} --output PATH`",
    )


def _judge(name: str) -> str:
    return "the owner" if name == "owner" else f"the planner, {text.line(name)}"


def _earlier(attempt: AttemptView) -> str:
    took = f"{text.age(attempt['seconds'])} with {attempt['worker']}"
    return f"- an earlier turn ({took}) {outcome(attempt['outcome'])}"


def _final(run: RunReport, whole: bool) -> str:
    lines = check_lines(run["checks"], run["flaky"])
    if not whole and (left := len(lines[_FINAL_SHOWN:])):
        lines[_FINAL_SHOWN:] = [f"- and {left:,} more"]
    reason = run["reason"] and f"```\n{text.quote(run['reason'][-2000:])}\n```"
    return text.lines("## Checks on the last commit", *lines, reason) if lines or reason else ""


def merging(run: RunSummary) -> str:
    if not run["start"] or not run["branch"]:
        return ""
    if run["tip"] == run["start"]:
        return "Nothing was committed, so there is nothing to merge."
    see = f"git log -p {run['start'][:12]}..{run['branch']}"
    lead = "To see the branch, and to merge it:"
    if run["state"] != "done":
        lead = "The branch holds only part of the goal. To see it, and to merge it anyway:"
    return f"{lead}\n```sh\n{see}\ngit merge {run['branch']}\n```"

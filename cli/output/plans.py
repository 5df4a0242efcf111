"""A plan in words, and what a dry run found."""

from collections.abc import Sequence

from gossip.protocol import text
lazy from gossip.protocol.control.answers.runs import (
    DryRun,
    PlannedSubtask,
    TriedCheck,
    WorkerView,
)

_SUBTASKS_SHOWN = 100


def outline(subtasks: Sequence[PlannedSubtask]) -> str:
    left = len(subtasks[_SUBTASKS_SHOWN:])
    return text.lines(*map(_subtask, subtasks[:_SUBTASKS_SHOWN]), left and f"and {left:,} more")


def workers(named: Sequence[WorkerView]) -> str:
    """Interactive agents come first, since the work takes over somebody's session."""
    sessions = [text.line(worker["name"]) for worker in named if worker["interactive"]]
    others = [
        text.line(worker["name"]) + " (spawned)" * bool(worker["spec"])
        for worker in named
        if not worker["interactive"]
    ]
    return text.lines(
        sessions and f"Interactive agents that it will give work to: {', '.join(sessions)}.",
        others and f"Headless workers: {', '.join(others)}.",
    )


def dry_run(run: DryRun) -> str:
    tried = run["checks"]
    is_checked = run["check"] or any(subtask["check"] for subtask in run["subtasks"])
    return text.lines(
        run["goal"] and f"Goal: {text.line(run['goal'], 200)}",
        outline(run["subtasks"]),
        run["check"] and f"Every subtask must pass: {text.line(run['check'])}",
        workers(run["workers"]),
        tried and f"On the starting commit {(run['start'] or '')[:12]}:",
        *map(_tried, tried),
        is_checked and not tried and "Checks are tried only in a git run, and from a shell.",
        run["warning"],
        *run["problems"],
        "This was a dry run, so no worker was started.",
    )


def _subtask(subtask: PlannedSubtask) -> str:
    facts = {
        "brief": subtask["brief"] if subtask["brief"].strip(" .\n") != subtask["title"] else "",
        "after": ", ".join(subtask["after"]),
        "worker": subtask["worker"],
        "check": subtask["check"],
        "criteria": subtask["criteria"],
    }
    lines = (f"    {key}: {text.line(value, 300)}" for key, value in facts.items() if value)
    return text.lines(f"  {text.line(subtask['id'])}: {subtask['title']}", *lines)


def _tried(check: TriedCheck) -> str:
    how = f"fails with status {check['status']}, as it may until the work is done"
    how = "cannot run" if check["obstacle"] else how if check["status"] else "passes"
    last = check["output"].strip().rpartition("\n")[2] if not check["obstacle"] else ""
    return text.lines(
        f"  `{text.line(check['command'], 200)}` {how} ({check['seconds']:.1f} s)",
        last and f"  {text.quote(text.line(last, 200))}",
    )

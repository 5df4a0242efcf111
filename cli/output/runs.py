"""A run in words: whom it uses, what happens in it, and what is due while it waits."""

import shlex
import time
from collections.abc import Sequence

from gossip.cli.output import plans, run_report, usage
from gossip.cli.output.run_report import OUTPUT_CAP, excerpt
from gossip.protocol import text
from gossip.protocol.work.standing import in_words
lazy from gossip.protocol.control.answers.runs import (
    Assignment,
    DryRun,
    OpenedRun,
    Panel,
    PauseView,
    ReportedDue,
    RestView,
    RunEvent,
    RunList,
    RunReport,
    RunState,
    RunSummary,
)
lazy from gossip.protocol.work.evidence import Doubt

_WORKING_SHOWN = 20
_MOVES = frozendict(returned="has a result", asking="has a question")
_DUE = frozendict({"verdict": "a verdict", "check": "a check", "merge": "a commit"})


def render(run: RunReport | RunList | DryRun | RunEvent) -> str:
    if "runs" in run:
        return _listing(run)
    if "dry_run" in run:
        return plans.dry_run(run)
    if "event" in run:
        return _event(run)
    return markdown(run) if run["ended"] else _waiting(run)


def markdown(run: RunReport, whole: bool = False) -> str:
    return run_report.markdown(run, headline(run), resume(run), whole)


def headline(run: RunSummary) -> str:
    counts, state = run["counts"], "canceled" if run["canceled"] else run["state"]
    total = text.counted(sum(counts.values()), "subtask")
    rest = (
        f", {n} {in_words(step).partition(' ')[2]}" for step, n in counts.items() if step != "done"
    )
    tally = total if state == "done" else f"{counts.get('done', 0)} of {total} done{''.join(rest)}"
    return f"run {run['run']} {in_words(state)}: {tally}"


def opening(run: OpenedRun) -> str:
    branch = f", on the branch {run['branch']}" if run["branch"] else ""
    return text.lines(f"Run {run['run']} has started{branch}.", plans.workers(run["workers"]))


def progress(run: RunState) -> str:
    """A terminal cuts this line at its edge, so what matters most comes first."""
    counts, yours = run["counts"], [text.line(due["id"]) for due in run["due"] if due["yours"]]
    facts = [
        f"{counts.get('done', 0)} of {sum(counts.values())} done",
        usage.brief(run["usage"]),
        yours and f"waiting for you: {', '.join(yours)}",
        (pause := run["pause"]) and f"paused: {text.line(pause['reason'], 60)}",
        run["stalled"] and "no worker is there",
        *(f"{text.line(due['id'])} is being checked" for due in run["due"][:2] if not due["yours"]),
        *(f"{each['worker']} is on {text.line(each['id'])}" for each in run["working"][:4]),
    ]
    return "; ".join(str(fact) for fact in facts if fact)


def resume(run: RunSummary | Panel) -> str:
    words = ["orchestrate", run.get("plan")] if run["kind"] == "plan" else [run["kind"]]
    flags = run.get("flags")
    given = [*(str(word) for word in words if word), "--resume", run["run"]]
    return text.escape(shlex.join(["gossip", *given, *(flags if isinstance(flags, list) else ())]))


def _event(event: RunEvent) -> str:
    how = _MOVES.get(event["event"], in_words(event["event"]))
    if event["outcome"] and event["event"] != event["outcome"]:
        how = run_report.outcome(event["outcome"]) + ", and has no attempt left" * (
            event["event"] == "failed"
        )
    when, by = time.strftime("%H:%M:%S", time.localtime(event["time"])), event["worker"]
    last = (event["reason"] or "").strip().rpartition("\n")[2]
    subject = text.line(event["subtask"]) + f" ({by})" * bool(by)
    return text.lines(f"{when} {subject} {how}", last and text.quote(last))


def _assignment(each: Assignment) -> str:
    return f"{each['worker']} has had {text.line(each['id'])} for {text.age(each['seconds'])}"


def _action(each: Assignment) -> str:
    if not each["action"]:
        return ""
    return (
        f"its last action, {text.age(each['action_age'] or 0)} ago:\n{text.quote(each['action'])}"
    )


def _paused(pause: PauseView | None) -> str:
    if not pause:
        return ""
    until = _moment(pause["until"]) if pause["until"] else "you resume it"
    return f"It is paused until {until}:\n{text.quote(pause['reason'][:1000])}"


def _rest(rest: RestView) -> str:
    why = text.quote(rest["reason"][:200])
    return f"{rest['worker']} rests until {_moment(rest['until'])}:\n{why}"


def _moment(at: float) -> str:
    return time.strftime("%a %d %b %H:%M:%S", time.localtime(at))


def _working(working: Sequence[Assignment]) -> list[str]:
    lines = [text.lines(_assignment(each), _action(each)) for each in working[:_WORKING_SHOWN]]
    left = len(working) - len(lines)
    return lines + [f"{left} more are being worked on"] * bool(left)


def _waiting(run: RunReport) -> str:
    due, pause = run["due"], run["pause"]
    kinds = {item["awaiting"] for item in due if item["yours"]}
    options = ["--approve ID", "--revise ID TEXT"] * bool(kinds - {"answer"})
    options += ["--answer ID TEXT"] * ("answer" in kinds)
    more = run["counts"].get("returned", 0) + run["counts"].get("asking", 0) - len(due)
    advice = f"next: `{resume(run)}`"
    if "check" in kinds and run["plan"]:
        advice += f" in a shell runs the check for you; or give it {' or '.join(options)}"
    elif options:
        advice += f" with {' or '.join(options)}; each is repeatable"
    elif pause and pause["cause"] == "budget":
        advice += " with a higher --max-tokens or --max-cost; all its work is kept"
    elif run["stalled"]:
        advice += ": no worker is there, so that starts spawned ones again; or add --workers"
    elif run["goes_on"]:
        advice += " to wait again; it goes on meanwhile, and your inbox says when something is due"
    else:
        advice += "; it waits until then"
    return text.lines(
        headline(run),
        run_report.branch(run),
        run["warning"],
        _paused(pause),
        *map(_rest, run["resting"][:_WORKING_SHOWN] if len(run["resting"]) > bool(pause) else ()),
        usage.of_run(run),
        *_working(run["working"]),
        *(_due(item, OUTPUT_CAP // len(due)) for item in due),
        more > 0 and f"{more} more are due",
        advice,
    )


def _due(due: ReportedDue, share: int) -> str:
    """The files come before anything that the worker says of them."""
    by = f" ({due['worker']}, attempt {due['attempts']})" if due["worker"] else ""
    what = "asks" if due["awaiting"] == "answer" else f"awaits {_DUE[due['awaiting'] or '']}"
    heading = f"{text.line(due['id'])}{by} {what}"
    if not due["yours"]:
        return heading
    if due["awaiting"] == "answer":
        return text.lines(heading, excerpt(due, due["question"], share))
    diff, doubts = due.get("diff"), (Doubt(doubt) for doubt in due["doubts"])
    checks = due["history"][-1]["checks"] if due["history"] else []
    return text.lines(
        heading,
        due["criteria"] and f"criteria: {text.line(due['criteria'], 500)}",
        *(doubt.explanation for doubt in doubts if doubt is not Doubt.CRITERIA),
        due["suspects"] and f"The files in question: {run_report.paths(due['suspects'])}",
        *(text.line(note) for note in due["notes"]),
        *run_report.check_lines(checks, due["flaky"]),
        diff and f"its change ({text.size(due['diff_size'])}):\n{text.quote(diff)}",
        "checkout" in due and f"all of it is in {due['checkout']}",
        diff and due["result"] and "its result:",
        due["result"] and excerpt(due, due["result"], share // (4 if diff else 1)),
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
            f"`{resume(run)}`" if not run["ended"] else "",
        )
        for run in answer["runs"]
    ]
    return text.lines(
        text.table(("RUN", "STATE", "KIND", "DONE", "AGE", "GOAL", "NEXT"), rows)
        or "You have no runs. Start one with `gossip orchestrate --goal TEXT`.",
        answer["remaining"] and f"Older runs that are not shown: {answer['remaining']}.",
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
        _paused(panel["pause"]),
        (spent := usage.brief(panel["usage"])) and f"used {spent}",
        panel["pending"]
        and f"still to come: {', '.join(panel['pending'])}\nnext: `{resume(panel)}` to wait again",
    )

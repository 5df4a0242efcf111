"""What each pane lists, from the sections that the `watch` operation sends."""

import time
from collections import Counter

from gossip.cli.output import usage
from gossip.cli.tui import cells
from gossip.cli.tui.cells import ACCENT, BAD, DIM, DUE, GOOD, Line, flat, span
from gossip.cli.tui.pane import Column, Listing
from gossip.cli.tui.rows import (
    MessageRow,
    PeerRow,
    Row,
    RunRow,
    SubtaskRow,
    TaskRow,
    WaitingRow,
    World,
)
from gossip.protocol import text
from gossip.protocol.control.answers.inbox import EventView
from gossip.protocol.control.answers.peers import PeerView
from gossip.protocol.control.answers.runs import SubtaskView
from gossip.protocol.control.answers.tasks import TaskView
from gossip.protocol.control.answers.waiting import WaitingItem
from gossip.protocol.control.answers.wakes import SessionView
from gossip.protocol.control.answers.watch import (
    LiveMessage,
    LiveRun,
    LiveTask,
)

ENDED = {"completed", "done", "failed", "canceled", "rejected", "skipped"}
_LOOKS = frozendict(
    {  # of the states of tasks and subtasks, and of what they await
        **dict.fromkeys(("completed", "done"), ("✓", GOOD)),
        **dict.fromkeys(("failed", "rejected"), ("✗", BAD)),
        **dict.fromkeys(("canceled", "skipped"), ("⊘", DIM)),
        **dict.fromkeys(("submitted", "ready"), ("○", "")),
        **dict.fromkeys(("verdict", "answer", "check", "merge"), ("◆", DUE)),
        "blocked": ("·", DIM),
        "working": ("●", ACCENT),
    }
)
_DOING = frozendict(working=ACCENT, waiting=DUE, offline=DIM, gone=DIM, stopped=BAD)
_DOT = span(" · ", DIM)

WAITING = (Column("KIND", 10), Column("WHO", 26), Column("AGE", 4, 1), Column("WHAT", 24))
PEERS = (
    Column("NAME", 26),
    Column("STATE", 9),
    Column("HARNESS", 11, 2),
    Column("MODEL", 20, 1),
    Column("REACH", 9, 3),
    Column("RTT", 9, 4),
    Column("BRANCH", 20, 5),
    Column("WAKE", 9),
)
PLANS = (
    Column("SUBTASK", 24),
    Column("STATE", 15),
    Column("WORKER", 14),
    Column("VERDICT, AND ← WHAT IT COMES AFTER", 14),
)
TASKS = (
    Column("STATE", 16),
    Column("TASK", 8, 3),
    Column("FROM → TO", 28),
    Column("AGE", 4, 1),
    Column("BRIEF » LATEST WORD", 32),
)
MESSAGES = (
    Column("TIME", 5, 2),
    Column("FROM → TO", 28),
    Column("RECEIPT", 12, 1),
    Column("TEXT", 24),
)


class Names:
    """A name that two keys use is shown with the start of the fingerprint."""

    def __init__(self, world: World) -> None:
        self._uses = Counter(peer["name"] for peer in world["peers"])

    def of(self, who: str, fingerprint: str = "") -> Line:
        mark = f"#{fingerprint[:6]}" if fingerprint and self._uses[who] > 1 else ""
        return span(mark, DUE) + cells.name(who)


def state(item: TaskView | SubtaskView) -> Line:
    glyph, style = _LOOKS.get(item["awaiting"] or item["state"], ("·", ""))
    words = f"needs {item['awaiting']}" if item["awaiting"] else item["state"]
    return span(f"{glyph} {words}", style)


def age(since: float) -> str:
    """In whole minutes, so that a screen on which nothing happens is still."""
    seconds = time.time() - since
    return text.age(seconds) if seconds >= 60 else "<1m"


def waiting(world: World) -> Listing:
    rows: list[Row] = [WaitingRow(item["id"], item, _waiting(item)) for item in world["waiting"]]
    return Listing(rows, span(rows and f"{len(rows)} for you", DUE), "Nothing is waiting for you.")


def _waiting(item: WaitingItem) -> list[Line]:
    machine = flat(item["machine"] and f"@{item['machine']}", DIM)
    return [
        span(item["kind"], BAD if item["kind"] in ("permission", "blocker") else DUE),
        cells.name(item["who"]) + machine,
        span(age(item["since"]), DIM),
        flat(item["text"]),
    ]


def peers(world: World) -> Listing:
    names, everyone = Names(world), world["peers"]
    sessions = {session["name"]: session for session in world["wakes"]["sessions"]}
    open_tasks = [task for task in world["tasks"] if task["state"] == "working"]
    busy = {task["peer"] if task["role"] == "initiator" else task["owner"] for task in open_tasks}
    rows: list[Row] = []
    for peer in everyone:
        doing = _doing(peer, peer["name"] in busy)
        style = _DOING.get(doing, GOOD)
        row = (
            span("● " if peer["online"] else "○ ", style)
            + names.of(peer["name"], peer["fingerprint"]),
            span(doing, style),
            flat(peer["harness"]),
            flat(peer["model"]),
            span(peer["reach"], DIM),
            span(peer["rtt_ms"] is not None and f"{peer['rtt_ms']:.1f} ms", DIM),
            flat(peer["branch"], DIM),
            _wake(peer, sessions.get(peer["name"]) if peer["reach"] == "local" else None),
        )
        rows.append(PeerRow(peer["fingerprint"], peer, row))
    online = sum(peer["online"] for peer in everyone)
    return Listing(rows, span(f"{online} of {world.get('peer_count', 0)} online", DIM))


def _doing(peer: PeerView, is_busy: bool) -> str:
    if not peer["online"]:
        return "offline"
    if peer["harness"] and not peer["state"] and not peer["wake"]:
        return "stopped"  # it was a headless worker
    resting = "idle" if peer["wake"] == "headless" else "online"
    return text.line(peer["state"] or ("working" if is_busy else resting))


def _wake(peer: PeerView, session: SessionView | None) -> Line:
    held = sum(pile["count"] for pile in session["held"]) if session else 0
    if session and (held or session["paused"]):
        return span(f"{held} held" if held else "paused", DUE)
    return flat(peer["wake"], DIM)


def plans(world: World) -> Listing:
    """Running plans are open, and ended ones take a line each, but for the latest."""
    runs, rows = world["runs"], list[Row]()
    for run in runs:
        rows.append(RunRow(run["run"], run, [_banner(run)]))
        if not run["ended"] or run is runs[0]:
            rows += [_subtask(run, step) for step in run["subtasks"]]
    live = (
        at
        for at, r in enumerate(rows)
        if isinstance(r, SubtaskRow) and r.item["state"] not in ENDED
    )
    running = sum(not run["ended"] for run in runs)
    summary = cells.join(
        _DOT, [span(running > 1 and f"{running} running", DIM), *map(_meter, runs[:1])]
    )
    empty = "No runs. Start one with `gossip orchestrate --goal TEXT`."
    return Listing(rows, summary, empty, next(live, 0))


def _meter(run: LiveRun) -> Line:
    done, total = run["counts"].get("done", 0), sum(run["counts"].values())
    colour = {"done": GOOD, "failed": BAD}.get(run["state"], ACCENT)
    return cells.bar(done / total, 12, colour) + span(f" {done}/{total}", colour)


def _banner(run: LiveRun) -> Line:
    words = "canceled" if run["canceled"] else run["state"].replace("waiting", "running")
    colour = {"done": GOOD, "failed": BAD, "canceled": DIM}.get(words, ACCENT)
    goal = span(text.line(run["goal"], 200) or run["kind"], "bold")
    counts = f"{run['counts'].get('done', 0)}/{sum(run['counts'].values())}"
    progress, spent = span(f"{words} {counts}", colour), span(usage.brief(run["usage"]), DIM)
    parts = goal, progress, spent, cells.name(run["owner"]), span(run["run"], DIM)
    return cells.join(_DOT, parts)


def _subtask(run: LiveRun, step: SubtaskView) -> Row:
    # A failed check's own words come after ours.
    reason = (step["reason"] or "").strip().rpartition("\n")[2]
    if step["state"] == "done":
        again = f"try {step['attempts']}: " if step["attempts"] > 1 else ""
        proof = " ".join(filter(None, [(step["commit"] or "")[:7], step["evidence"]]))
        colour = DUE if step["evidence"] == "unchecked" else GOOD
        verdict = (
            span(again, DUE) + span(proof and f"{proof}: ", colour) + flat(step["result"], DIM)
        )
    elif step["state"] in ENDED:
        verdict = flat(reason, BAD if step["state"] == "failed" else DIM)
    elif step["action"] and step["acted"]:
        verdict = span(f"{age(step['acted'])} ago: ", DIM) + flat(step["action"])
    else:
        verdict = flat(reason and f"↩ {reason}", DUE)
    after = span(step["after"] and "← " + " ".join(step["after"]), DIM)
    words = cells.join(span("  "), [span(usage.brief(step["usage"]), DIM), verdict, after])
    row = span(" ") + flat(step["id"]), state(step), cells.name(step["worker"]), words
    return SubtaskRow(f"{run['run']} {step['id']}", step, row, run)


def tasks(world: World) -> Listing:
    """What awaits someone comes first, then what is open, oldest first; then the latest to end."""

    def urgency(task: LiveTask) -> tuple[bool, bool, float]:
        ended = task["state"] in ENDED
        return ended, not task["awaiting"], -task["updated"] if ended else task["created"]

    names, found = Names(world), sorted(world["tasks"], key=urgency)
    rows: list[Row] = [TaskRow(task["task"], task, _task(task, names)) for task in found]
    open_ = sum(task["state"] not in ENDED for task in found)
    due = sum(bool(task["awaiting"]) for task in found)
    counts = f"{open_} open of {world.get('task_count', 0)}"
    summary = cells.join(_DOT, [span(due and f"{due} waiting", DUE), span(found and counts, DIM)])
    return Listing(rows, summary, "No tasks. Hand one out with `gossip task send PEER TEXT`.")


def parties(task: LiveTask, names: Names) -> Line:
    pair = [names.of(task["owner"]), names.of(task["peer"], task["fingerprint"])]
    return cells.join(span(" → ", DIM), pair if task["role"] == "initiator" else pair[::-1])


def _task(task: LiveTask, names: Names) -> list[Line]:
    latest = task["note"] or task["result"] or ""
    if task["pending"]:
        latest = f"{task['pending']} is on its way"
    brief = text.line(task["brief"].strip().partition("\n\n")[0], 44 if latest else 0)
    words = flat(brief, DIM if task["state"] in ENDED else "")
    said = flat(latest, DUE if task["awaiting"] or task["verb"] == "revise" else DIM)
    return [
        state(task),
        span(task["task"][:8], DIM),
        parties(task, names),
        span(age(task["created"]), DIM),
        cells.join(span(" » ", DIM), [words, said]),
    ]


def messages(world: World) -> Listing:
    names = Names(world)
    rows: list[Row] = [MessageRow(e["id"], e, _message(e, names)) for e in world["messages"]]
    empty = "Nothing has been said. Press b to write to everyone."
    return Listing(rows, empty=empty, anchor=len(rows) - 1)


def route(event: EventView, names: Names) -> Line:
    sender = names.of(event["from"], event["fingerprint"])
    if event["kind"] in ("presence", "gap"):
        return sender
    return sender + span(" → ", DIM) + (cells.name(event["to"]) or span("all", DIM))


def _message(event: LiveMessage, names: Names) -> list[Line]:
    label = event.get("post") or (event["kind"] in ("gap", "state") and event["kind"])
    tag = span(label and f" {label} ", f"reverse {BAD if label in ('blocker', 'gap') else ACCENT}")
    words = flat(event["text"], DIM if event["kind"] == "presence" else "")
    return [
        span(time.strftime("%H:%M", time.localtime(event["time"])), DIM),
        route(event, names),
        _receipt(event.get("receipts") or {}),
        cells.join(span(" "), [tag, words or span("(files or data)", DIM)]),
    ]


def _receipt(counts: dict[str, int]) -> Line:
    total, read = sum(counts.values()), counts.get("read", 0)
    if not total:
        return []
    if counts.get("dropped"):
        return span("✗ dropped", DUE)
    if read:
        return span("✓✓ read", GOOD) if read == total else span(f"✓✓ {read}/{total}", DIM)
    return span("… queued", DUE) if counts.get("queued") else span("✓  stored", DIM)

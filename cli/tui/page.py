"""One thing, opened over the whole screen."""

import time
from collections.abc import Iterable
from typing import Final

from attrs import field, frozen

from gossip.cli.output import run_report, usage
from gossip.cli.tui import cells, listings
from gossip.cli.tui.cells import ACCENT, DIM, Line, flat, span
from gossip.cli.tui.listings import Names
from gossip.cli.tui.rows import (
    Row,
    World,
)
from gossip.protocol import text
from gossip.protocol.control.answers.history import WholeEvent
from gossip.protocol.control.answers.parts import FileView
from gossip.protocol.control.answers.peers import PeerView
from gossip.protocol.control.answers.runs import SubtaskView
from gossip.protocol.control.answers.waiting import WaitingItem
from gossip.protocol.control.answers.watch import (
    LiveRun,
    LiveTask,
)

_BODY_CAP = 40_000
_OF_PEER: Final = (
    "fingerprint",
    "state",
    "harness",
    "model",
    "host",
    "reach",
    "wake",
    "checkout",
    "branch",
)
_KEYS = frozendict(
    {
        "tab, shift-tab": "go to the next or the last pane",
        "↑ ↓ or k j": "scroll; also page up, page down, home and end",
        "enter": "open the selected row",
        "esc": "go back; in a pane, follow the latest again",
        "z": "give the pane the whole screen, or take it back",
        "g or → ←": "switch gossip",
        "m": "write to the selected peer, sender or worker",
        "b": "write to everyone",
        "a": "approve a result",
        "r": "send a result back, or answer a question",
        "c": "cancel a task, or a whole plan",
        "p": "pause or resume the waking of agents",
        "h": "show the actor tree",
        "q": "quit",
    }
)


@frozen
class Body:
    """A peer's words under a heading. Each line has a margin, so that none can pass for ours."""

    heading: str
    words: str


@frozen
class Content:
    title: str
    facts: dict[str, Line]
    bodies: list[Body] = field(factory=list)


class Page:
    def __init__(self, content: Content, row: Row | None = None) -> None:
        self.content, self.row = content, row
        self.asked_for: object = (
            row.item if row else None
        )  # the latest version that has been fetched
        self._lines: list[Line] = []
        self._width = self._top = 0
        self._height = 1

    def refill(self, content: Content, row: Row) -> None:
        self.content, self.row, self._width = content, row, 0

    def move(self, rows: int = 0, pages: int = 0) -> None:
        top = self._top + rows + pages * self._height
        self._top = max(min(top, len(self._lines) - self._height), 0)

    def position(self) -> str:
        count = len(self._lines)
        return f"{self._top + 1}-{self._top + self._height}/{count}" if count > self._height else ""

    def draw(self, width: int, height: int) -> list[Line]:
        if width != self._width:
            self._lines = list(self._lay_out(width))
        self._width, self._height = width, height
        self.move()
        return self._lines[self._top : self._top + height]

    def _lay_out(self, width: int) -> Iterable[Line]:
        facts = {label: value for label, value in self.content.facts.items() if value}
        room = max(map(len, facts), default=0)
        for label, value in facts.items():
            yield span(f" {label:>{room}}  ", DIM) + value
        for body in (body for body in self.content.bodies if body.words):
            yield from ([], span(f" {body.heading}", "bold"))
            for line in cells.wrap(body.words[:_BODY_CAP], width - 4):
                yield span(" │ ", ACCENT) + span(line)


def of_keys() -> Content:
    return Content("Keys", {key: span(does) for key, does in _KEYS.items()})


def of_actors(tree: str) -> Content:
    return Content("Actors", {}, [Body("The supervisor's tree", tree)])


def of_waiting(item: WaitingItem) -> Content:
    facts = {"from": cells.name(item["who"]), "machine": flat(item["machine"])}
    bodies = [Body(item["kind"].title(), item["text"]), Body("What to do", item["next"])]
    return Content(
        f"Waiting {text.line(item['id'])}", facts | {"since": _when(item["since"])}, bodies
    )


def of_peer(peer: PeerView, world: World) -> Content:
    facts = {key: flat(peer[key]) for key in _OF_PEER}
    facts["round trip"] = span(peer["rtt_ms"] is not None and f"{peer['rtt_ms']} ms")
    for session in world["wakes"]["sessions"]:
        if session["name"] == peer["name"] and peer["reach"] == "local":
            held = (f"{pile['count']} from {pile['from']}" for pile in session["held"])
            facts |= {"folder": flat(session["folder"]), "wakes held": flat(", ".join(held))}
    return Content(peer["name"], facts)


def of_run(run: LiveRun) -> Content:
    counts = ", ".join(f"{count} {state}" for state, count in run["counts"].items())
    facts = {
        "owner": cells.name(run["owner"]),
        "subtasks": span(counts),
        "started": _when(run["created"]),
        "usage": span(usage.whole(run["usage"])),
        "paused": flat(run["pause"] and run["pause"]["reason"]),
        "plan": flat(run["plan"]),
        "branch": flat(run["branch"]),
    }
    steps = (
        f"{s['id']}: {s['evidence'] or s['state']}, by {s['worker'] or 'nobody yet'}"
        for s in run["subtasks"]
    )
    bodies = [Body("Goal", run["goal"]), Body("Subtasks", "\n".join(steps))]
    bodies += [Body("The branch", run_report.merging(run))] if run["ended"] else []
    return Content(f"Run {run['run']}", facts, bodies)


def of_subtask(run: LiveRun, step: SubtaskView, task: LiveTask | None, names: Names) -> Content:
    whole = of_task(task, names) if task else Content("", {})
    facts = whole.facts | {
        "state": listings.state(step),
        "evidence": span(step["evidence"]),
        "commit": span(step["commit"] and step["commit"][:12]),
        "files": flat(", ".join(step["files"])),
        "attempts": span(step["attempts"]),
        "usage": span(usage.whole(step["usage"])),
        "after": flat(", ".join(step["after"])),
    }
    checks = step["history"][-1]["checks"] if step["history"] else []
    evidence = Body("Checks", "\n".join(run_report.check_lines(checks, step["flaky"])))
    bodies = [*whole.bodies, evidence, Body("Last miss", step["reason"] or "")]
    return Content(f"Subtask {text.line(step['id'])} of run {run['run']}", facts, bodies)


def of_task(task: LiveTask, names: Names) -> Content:
    facts = {
        "state": listings.state(task),
        "parties": listings.parties(task, names),
        "pending": span(task["pending"] and f"{task['pending']} is on its way"),
        "sent": _when(task["created"]),
        "changed": _when(task["updated"]),
        "files": _files(task.get("brief_files", []) + task.get("result_files", [])),
    }
    said = {"ask": "Question", "revise": "Change request", "fail": "Failure"}
    note = said.get(task["verb"], task["verb"].title())
    result = "Result" if task["verb"] in ("result", "approve") else "Earlier result"
    command = f"gossip task show {task['task']} --as {task['owner']}"
    bodies = [
        _body("Brief", task["brief"], task.get("brief_data"), "brief_body" in task, command),
        _body(note, task["note"], task.get("note_data"), "note_body" in task, command),
        _body(result, task["result"], task.get("result_data"), "result_body" in task, command),
    ]
    return Content(f"Task {task['task']}", facts, bodies)


def of_message(event: WholeEvent, reader: str, names: Names) -> Content:
    facts = {
        "route": listings.route(event, names),
        "key": span(event["fingerprint"]),
        "sent": _when(event["time"]),
        "files": _files(event.get("files", [])),
        "carried by": flat(", ".join(event.get("carried_by", ()))),
    }
    for status in ("queued", "stored", "dropped", "read"):
        readers = (r["name"] for r in event.get("receipts", ()) if r["status"] == status)
        facts[status] = cells.join(span(", "), map(cells.name, readers))
    command = f"gossip show {event['id']} --as {reader}"
    body = _body("Text", event["text"], event.get("data"), "body" in event, command)
    return Content(f"{(event.get('post') or event['kind']).title()} {event['id']}", facts, [body])


def _body(heading: str, words: str | None, data: object, is_cut: bool, command: str) -> Body:
    words = text.lines(words, data is not None and text.as_json(data))
    more = f" (its start; `{command}` has all)" if is_cut or len(words) > _BODY_CAP else ""
    return Body(heading + more, words)


def _files(files: list[FileView]) -> Line:
    return flat(", ".join(f"{file['name']} ({text.size(file['size'])})" for file in files))


def _when(moment: float) -> Line:
    return span(time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment)))

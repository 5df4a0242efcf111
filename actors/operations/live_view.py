"""The tasks, runs and mail of all of a node's members, as the live screen shows them.

Opening a sealed row is most of the cost, so each look opens only what is new since the last.
"""

from collections import Counter
from collections.abc import Mapping
from typing import cast

from gossip.actors.mail.views import event_view, task_line
from gossip.actors.orchestrator import views
from gossip.actors.scopes.scopes import Node
from gossip.actors.store import events, live, receipts, roster, runs, tasks
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.actors.tasks.tasks import RUN_CONTEXT
from gossip.protocol.control.answers.runs import SubtaskView
from gossip.protocol.control.answers.watch import LiveMessage, LiveRun, LiveTask, Sections

MAX_TASKS, MAX_MESSAGES, MAX_RUNS, MAX_SUBTASKS = 500, 200, 8, 500
_LINE = 300  # characters of a message

_FILES, _ATTEMPTS, _CHECKS = 20, 4, 3  # of a subtask
_UNLISTED = ("data", "files", "body", "brief_data", "note_data", "result_data")


class LiveView:
    """It keeps only copies of what is stored, so its job may safely run twice."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._tasks: dict[tuple[int, str, float], LiveTask] = {}  # by member, id and last change
        self._ended_runs: dict[str, LiveRun] = {}  # by summary, since a retry may change one
        self._messages: list[tuple[Event, LiveMessage]] = []
        self._seen = 0  # the last event looked at

    def take(self, db: Db) -> Sections:
        owners = {member.row: member.name for member in self.node.members.values()}
        return {
            "tasks": self._take_tasks(db, owners),
            "task_count": live.task_count(db, self.node.row),
            "runs": self._take_runs(db, owners),
            "messages": self._take_messages(db),
        }

    def outline_tasks(self, db: Db) -> tuple[list[LiveTask], int]:
        """Without their words, which are direct mail; and how many there are in all."""
        owners = {member.row: member.name for member in self.node.members.values()}
        tasks = self._take_tasks(db, owners)
        outlines: list[LiveTask] = [{**t, "brief": "", "note": "", "result": None} for t in tasks]
        return outlines, live.task_count(db, self.node.row)

    def _take_tasks(self, db: Db, owners: dict[int, str]) -> list[LiveTask]:
        """Open ones first. A task between two local members is shown once, as its initiator's."""
        rows = live.tasks(db, self.node.row, 2 * MAX_TASKS)
        self._tasks = {
            row: self._tasks.get(row) or self._task(db, row[0], row[1], owners[row[0]])
            for row in rows
            if row[0] in owners
        }
        shown: dict[str, LiveTask] = {}
        for view in self._tasks.values():
            if view["task"] not in shown or view["role"] == "initiator":
                shown[view["task"]] = view
        return list(shown.values())[:MAX_TASKS]

    def _task(self, db: Db, member: int, id: str, owner: str) -> LiveTask:
        row = tasks.find(db, member, id)[0]
        context = "" if row.task.is_worker else row.task.brief.context_id
        run = context.removeprefix(RUN_CONTEXT) if context.startswith(RUN_CONTEXT) else None
        return {**_listed(task_line(self.node, row)), "owner": owner, "run": run}

    def _take_runs(self, db: Db, owners: dict[int, str]) -> list[LiveRun]:
        shown: list[LiveRun] = []
        ended: dict[str, LiveRun] = {}
        for member, id in live.runs(db, self.node.row, MAX_RUNS):
            counts = runs.counts(db, id)
            key = repr(views.summary(runs.find(db, member, id)[0], counts))
            view = self._ended_runs.get(key) or self._run(db, member, id, counts, owners)
            shown.append(view)
            ended |= {key: view} if view["ended"] else {}
        self._ended_runs = ended
        return shown

    def _run(
        self, db: Db, member: int, id: str, counts: dict[str, int], owners: dict[int, str]
    ) -> LiveRun:
        names = roster.names(db, self.node.row)
        record, shown = runs.find(db, member, id)[0], runs.steps(db, id, MAX_SUBTASKS)
        steps = [_listed_step(views.step_view(record, step, names)) for step in shown]
        summary = views.summary(record, counts)
        return {**summary, "subtasks": steps, "owner": owners.get(member, "")}

    def _take_messages(self, db: Db) -> list[LiveMessage]:
        """Oldest first. The legs of tasks are left to the tasks."""
        node = self.node
        new = live.messages(db, node.row, self._seen, MAX_MESSAGES)
        self._seen = events.last_seq(db)
        known = self._messages + [
            (e, cast(LiveMessage, _listed(event_view(node, e, _LINE)))) for e in reversed(new)
        ]
        small = receipts.cover_broadcasts(db, node.row)
        self._messages = [
            (event, self._with_receipts(db, event, view) if small or event.recipient else view)
            for event, view in known[-MAX_MESSAGES:]
        ]
        return [view for _, view in self._messages]

    def _with_receipts(self, db: Db, event: Event, view: LiveMessage) -> LiveMessage:
        is_ours = event.author in self.node.members and event.log is not None
        if not is_ours or view.get("receipts", {}).keys() == {"read"}:
            return view
        found = receipts.deliveries(db, self.node.row, event)
        return {**view, "receipts": Counter(delivery.status for delivery in found)}


def _listed_step(view: SubtaskView) -> SubtaskView:
    latest = view["history"][-_ATTEMPTS:]
    for attempt in latest:
        del attempt["checks"][:-_CHECKS]
    return _listed(view) | {"files": view["files"][:_FILES], "attachments": [], "history": latest}


def _listed[V: Mapping[str, object]](view: V) -> V:
    """Without the parts that only an opened item shows, and whose size a peer chooses."""
    kept = {k: v for k, v in view.items() if k not in _UNLISTED and not k.endswith("_files")}
    return cast(V, kept)

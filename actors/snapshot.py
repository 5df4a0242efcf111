"""The tasks, runs and mail of all of a node's members, as the live screen shows them.

Opening a sealed row is most of the cost, so each look opens only what is new since the last.
"""

from collections import Counter

from gossip.actors.calls import Json
from gossip.actors.orchestrator import views
from gossip.actors.scopes import Node
from gossip.actors.store import events, receipts, roster, runs, tasks
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.actors.tasks import RUN_CONTEXT
from gossip.actors.views import event_view, task_line
from gossip.protocol.tasks import KIND

MAX_TASKS, MAX_MESSAGES, MAX_RUNS, MAX_SUBTASKS = 500, 200, 8, 500
_LINE = 300  # characters of a message

_OURS = "member IN (SELECT id FROM members WHERE gossip = ?1 AND present)"
_UNLISTED = ("data", "files", "body", "brief_data", "note_data", "result_data")


class Snapshot:
    """It keeps only copies of what is stored, so its job may safely run twice."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._tasks: dict[tuple[int, str, float], Json] = {}  # by member, id and last change
        self._ended_runs: dict[tuple[str, int], Json] = {}  # by id and number of subtasks
        self._messages: list[tuple[Event, Json]] = []
        self._seen = 0  # the last event looked at

    def take(self, db: Db) -> Json:
        owners = {member.row: member.name for member in self.node.members.values()}
        query = f"SELECT count(DISTINCT id) FROM tasks WHERE {_OURS}"
        return {
            "tasks": self._take_tasks(db, owners),
            "task_count": db.execute(query, (self.node.row,)).fetchone()[0],
            "runs": self._take_runs(db, owners),
            "messages": self._take_messages(db),
        }

    def _take_tasks(self, db: Db, owners: dict[int, str]) -> list[Json]:
        """Open ones first. A task between two local members is shown once, as its initiator's."""
        query = f"SELECT member, id, updated FROM tasks WHERE {_OURS} ORDER BY open DESC, 3 DESC"
        rows = db.execute(f"{query} LIMIT ?2", (self.node.row, 2 * MAX_TASKS)).fetchall()
        self._tasks = {
            row: self._tasks.get(row) or self._task(db, row[0], row[1], owners[row[0]])
            for row in rows
            if row[0] in owners
        }
        shown: dict[str, Json] = {}
        for view in self._tasks.values():
            if view["task"] not in shown or view["role"] == "initiator":
                shown[view["task"]] = view
        return list(shown.values())[:MAX_TASKS]

    def _task(self, db: Db, member: int, id: str, owner: str) -> Json:
        row = tasks.find(db, member, id)[0]
        context = "" if row.task.is_worker else row.task.brief.context_id
        run = context.removeprefix(RUN_CONTEXT) if context.startswith(RUN_CONTEXT) else None
        return _listed(task_line(self.node, row)) | {"owner": owner, "run": run}

    def _take_runs(self, db: Db, owners: dict[int, str]) -> list[Json]:
        query = f"SELECT member, id FROM runs WHERE {_OURS} ORDER BY open DESC, rowid DESC LIMIT ?2"
        shown: list[Json] = []
        ended: dict[tuple[str, int], Json] = {}
        for member, id in db.execute(query, (self.node.row, MAX_RUNS)).fetchall():
            counts = runs.counts(db, id)
            key = id, sum(counts.values())
            view = self._ended_runs.get(key) or self._run(db, member, id, counts)
            shown.append(view | {"owner": owners.get(member, "")})
            ended |= {key: view} if view["state"] != "waiting" else {}
        self._ended_runs = ended
        return shown

    def _run(self, db: Db, member: int, id: str, counts: dict[str, int]) -> Json:
        names = roster.names(db, self.node.row)
        steps = [_listed(views.step_view(s, names)) for s in runs.steps(db, id, MAX_SUBTASKS)]
        return views.summary(runs.heads(db, member, id)[0], counts) | {"subtasks": steps}

    def _take_messages(self, db: Db) -> list[Json]:
        """Oldest first. The legs of tasks are left to the tasks."""
        node = self.node
        clause = "seq > ? AND +e.gossip = ? AND kind != ? ORDER BY seq DESC LIMIT ?"
        new = list(events.select(db, clause, (self._seen, node.row, KIND, MAX_MESSAGES)))
        self._seen = db.execute("SELECT max(seq) FROM events").fetchone()[0] or 0
        known = self._messages + [(e, _listed(event_view(node, e, _LINE))) for e in reversed(new)]
        small = receipts.cover_broadcasts(db, node.row)
        self._messages = [
            (event, self._with_receipts(db, event, view) if small or event.recipient else view)
            for event, view in known[-MAX_MESSAGES:]
        ]
        return [view for _, view in self._messages]

    def _with_receipts(self, db: Db, event: Event, view: Json) -> Json:
        is_ours = event.author in self.node.members and event.log is not None
        if not is_ours or view.get("receipts", {}).keys() == {"read"}:
            return view
        found = receipts.deliveries(db, self.node.row, event)
        return view | {"receipts": Counter(delivery.status for delivery in found)}


def _listed(view: Json) -> Json:
    """Without the parts that only an opened item shows, and whose size a peer chooses."""
    return {k: v for k, v in view.items() if k not in _UNLISTED and not k.endswith("_files")}

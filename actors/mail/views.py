"""Events and tasks as clients see them. Every view is plain JSON, and has a size cap."""

from contextlib import suppress
from functools import lru_cache
from typing import cast

from gossip.actors.scopes.scopes import Node
from gossip.actors.store.events import Event
from gossip.actors.store.tasks import TaskRow
from gossip.actors.store.trust import Known
from gossip.protocol.a2a import Part, text_of
from gossip.protocol.control.answers.inbox import EventView
from gossip.protocol.control.answers.parts import FileView, Named, PartsView
from gossip.protocol.control.answers.tasks import TaskView
from gossip.protocol.control.answers.usage import usage_view
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import Identity, fingerprint
from gossip.protocol.logs.blob import Blob, is_body
from gossip.protocol.logs.entries import MAX_ENTRY
from gossip.protocol.shared.board import label_of
from gossip.protocol.work import turns
from gossip.protocol.work.tasks import KIND, MOVES, Leg, Verb

BODY_CAP = 16_000  # characters of one body
OUTPUT_CAP = 20_000  # of all the bodies in one answer. A command then fits them to its harness.
WHOLE = MAX_ENTRY
_LINE_CAP = 200
_fingerprint = lru_cache(256)(fingerprint)


def parts_view(parts: list[Part], cap: int) -> PartsView:
    """`text`, and maybe `truncated`, `body` (the blob with all of it), `files` and `data`."""
    text = text_of(parts)
    view: PartsView = {"text": text[:cap]}
    if len(text) > cap:
        view["truncated"] = True
    for part in parts:
        if part.url and (blob := Blob.of(part)):
            if is_body(part):
                view |= {"truncated": True, "body": blob.url, "size": blob.size}
            else:
                file: FileView = {"name": part.filename[:255], "size": blob.size, "blob": blob.url}
                view.setdefault("files", []).append(file)
        elif part.data is not None:
            if cap < WHOLE and len(repr(part.data)) > cap:
                view["truncated"] = True
            else:
                view["data"] = part.data
    return view


def event_view(node: Node, event: Event, cap: int = BODY_CAP) -> EventView:
    author = _fingerprint(event.author)
    view: EventView = {
        "id": event.id,
        "kind": event.kind,
        "from": event.author_name or author[:8],
        "fingerprint": author,
        "to": event.recipient_name or None,
        "gossip": node.name,
        "time": round(event.written, 3),
        "task": event.entry.task_id or None,
        "text": "",
    }
    view.update(cast(EventView, parts_view(event.entry.parts, cap)))
    if event.kind == KIND:
        with suppress(Malformed):
            view["verb"] = Leg.of(event.entry).verb.value
        if event.entry.task:
            view["state"] = event.entry.task.status.state.label
    if label := label_of(event.entry):
        view |= {"post": label.post.value, "resolves": label.resolves or None}
    return view


def task_view(node: Node, row: TaskRow, cap: int = BODY_CAP) -> TaskView:
    task = row.task
    brief, result = parts_view(task.brief.parts, cap), parts_view(task.result, cap)
    said = parts_view(task.said.parts if task.said else [], cap)
    view: TaskView = {
        "task": task.id,
        "state": task.phase.state.label,
        "awaiting": task.phase.awaiting,
        "result": result["text"] if task.artifacts else None,
        "role": "worker" if task.is_worker else "initiator",
        "peer": row.peer_name,
        "fingerprint": fingerprint(task.peer),
        "gossip": node.name,
        "brief": brief["text"],
        "verb": task.verb.value,
        "moved_by": "worker" if task.verb in MOVES and MOVES[task.verb].by_worker else "initiator",
        "note": said["text"] if task.verb is not Verb.RESULT else "",
        "pending": task.pending.value if task.pending else None,
        "revision": task.revision,
        "interruptions": task.interruptions,
        "created": round(row.created, 3),
        "updated": round(row.updated, 3),
        "turn": None if task.phase.final else "yours" if task.is_our_turn else "theirs",
    }
    if (report := turns.read(turns.TurnReport, task.metadata)).transcript:
        view |= {"usage": usage_view(report.usage), "transcript": report.transcript}
    for field, parts in (("brief", brief), ("note", said), ("result", result)):
        beyond = {f"{field}_{k}": v for k, v in parts.items() if k in ("body", "files", "data")}
        view |= cast(TaskView, beyond)
        if parts.get("truncated"):
            view["truncated"] = True
    return view


def task_line(node: Node, row: TaskRow) -> TaskView:
    """A task in a list."""
    return task_view(node, row, _LINE_CAP)


def named(known: Known | Identity) -> Named:
    return {"name": known.name, "fingerprint": known.fingerprint}

"""A task's record and legs as the A2A objects that a client sees.

Some things that A2A can say have no place in a record, and ride in metadata of our own: that a
question is a request for credentials, that an artifact is one chunk, that a result was only a
message, whether an agent made a task at all, and what a request or an event says besides.
"""

from contextlib import suppress

from attrs import evolve

from gossip.actors.operations.a2a.parts import Unpacker, theirs
from gossip.actors.store.events import Event
from gossip.actors.store.tasks import TaskRow
from gossip.protocol import a2a, codec
from gossip.protocol.a2a import Artifact, Message, Role, Struct, TaskState, TaskStatus
from gossip.protocol.errors import Malformed
from gossip.protocol.work.tasks import MOVES, Leg, Task, Verb

AUTH, CHUNK, REPLY = "gossip.auth", "gossip.chunk", "gossip.reply"
BARE, BEGUN = "gossip.bare", "gossip.begun"
REQUEST, EVENT = "gossip.request", "gossip.event"
MAX_HISTORY = 100


def context_of(task: Task) -> str:
    return task.brief.context_id or task.id


def state_of(task: Task) -> TaskState:
    """A task whose answer is on its way awaits no more input."""
    if task.pending in (Verb.ANSWER, Verb.REVISE):
        return TaskState.WORKING
    return _state(task.phase.state, task.said)


def reports(task: Task, legs: list[Event]) -> list[tuple[Leg, Event, a2a.Task]]:
    """The worker's reports that the record has taken in."""
    found: list[tuple[Leg, Event, a2a.Task]] = []
    for event in legs:
        if (report := event.entry.task) and (event.author == task.peer) != task.is_worker:
            with suppress(Malformed):
                leg = Leg.of(event.entry)
                if (found[-1][0].revision if found else 0) < leg.revision <= task.revision:
                    found.append((leg, event, report))
    return found


async def snapshot(
    row: TaskRow, legs: list[Event], unpacker: Unpacker, history: int | None, artifacts: bool = True
) -> Struct:
    task, shown = row.task, _artifacts(row.task, legs) if artifacts else []
    whole = [await unpacker.artifact(artifact) for artifact in shown]
    status = await status_of(row, unpacker)
    wanted = min(MAX_HISTORY, MAX_HISTORY if history is None else history)
    said = _conversation(task, legs)[-wanted:] if wanted else []
    messages = [await unpacker.message(_placed(task, message)) for message in said]
    heard, metadata = tuple(filter(None, messages)), theirs(task.metadata)
    view: Struct = codec.plain(
        a2a.Task(task.id, status, context_of(task), tuple(whole), heard, metadata)
    )
    return view


async def status_of(row: TaskRow, unpacker: Unpacker) -> TaskStatus:
    task, state = row.task, state_of(row.task)
    said = _said(task.said, task.artifacts if task.verb is Verb.RESULT else ())
    is_current = said and said.role is Role.AGENT and task.pending in (None, Verb.CANCEL)
    message = await unpacker.message(_placed(task, said)) if said and is_current else None
    return TaskStatus(state, message, a2a.timestamp(row.updated))


async def updates(
    task: Task, event: Event, report: a2a.Task, unpacker: Unpacker, streamed: set[str]
) -> list[Struct]:
    """One report as a stream's events. `streamed` has the artifacts that the client holds."""
    found: list[Struct] = []
    for artifact in report.artifacts:
        flags = (artifact.metadata or {}).get(CHUNK)
        if _is_reply(artifact) or (flags is None and artifact.artifact_id in streamed):
            continue
        if flags is not None:
            streamed.add(artifact.artifact_id)
        update = {
            "artifact": codec.plain(await unpacker.artifact(artifact)),
            "append": _flag(artifact, "append"),
            "lastChunk": flags is None or _flag(artifact, "lastChunk"),
            **_metadata(marked(artifact.metadata, CHUNK), "metadata"),
        }
        found.append({"artifactUpdate": _addressed(task, update)})
    said = _said(report.status.message, report.artifacts)
    message = await unpacker.message(_placed(task, said)) if said else None
    state = _state(report.status.state, said)
    is_implied = state is TaskState.SUBMITTED or (state is TaskState.WORKING and found)
    if message or not is_implied:
        status = TaskStatus(state, message, a2a.timestamp(event.written))
        is_workers = report.metadata and MOVES[Leg.of(event.entry).verb].by_worker
        found.append(status_update(task, status, report.metadata if is_workers else None))
    return found


async def bare_reply(task: Task, unpacker: Unpacker) -> Message | None:
    """The answer of an outside agent that made no task. Its client is then shown none either."""
    if not any(BARE in (artifact.metadata or {}) for artifact in task.artifacts):
        return None
    reply = await unpacker.message(_said(None, task.artifacts))
    return reply and evolve(reply, context_id=context_of(task))


def status_update(task: Task, status: TaskStatus, marks: Struct | None = None) -> Struct:
    update = {"status": codec.plain(status), **_metadata(marks, EVENT)}
    return {"statusUpdate": _addressed(task, update)}


def marked(metadata: Struct | None, key: str) -> Struct:
    """The object under one of our keys. A peer may have put anything there."""
    found = (metadata or {}).get(key)
    return found if isinstance(found, dict) else {}


def _metadata(marks: Struct | None, key: str) -> Struct:
    return {"metadata": found} if (found := theirs(marked(marks, key))) else {}


def _addressed(task: Task, update: Struct) -> Struct:
    return {"taskId": task.id, "contextId": context_of(task), **update}


def _placed(task: Task, message: Message) -> Message:
    return evolve(message, task_id=task.id, context_id=context_of(task))


def _state(state: TaskState, said: Message | None) -> TaskState:
    marks = (said.metadata if said else None) or {}
    if state is TaskState.INPUT_REQUIRED and AUTH in marks:
        return TaskState.AUTH_REQUIRED
    return TaskState.SUBMITTED if state is TaskState.WORKING and BEGUN in marks else state


def _flag(chunk: Artifact, name: str) -> bool:
    return bool(marked(chunk.metadata, CHUNK).get(name))


def _is_reply(artifact: Artifact) -> bool:
    return REPLY in (artifact.metadata or {})


def _said(said: Message | None, artifacts: tuple[Artifact, ...]) -> Message | None:
    for reply in filter(_is_reply, artifacts):
        metadata, extensions = reply.metadata, reply.extensions
        return Message(reply.artifact_id, Role.AGENT, reply.parts, "", "", metadata, extensions)
    return said


def _artifacts(task: Task, legs: list[Event]) -> list[Artifact]:
    """The result or, until there is one, the chunks so far."""
    if task.artifacts:
        return [artifact for artifact in task.artifacts if not _is_reply(artifact)]
    found: dict[str, Artifact] = {}
    for *_, report in reports(task, legs):
        for chunk in report.artifacts:
            a2a.with_chunk(found, chunk, _flag(chunk, "append"))
    return list(found.values())


def _conversation(task: Task, legs: list[Event]) -> list[Message]:
    """The brief comes from the record, which outlasts the legs."""
    said = [task.brief]
    for event in legs:
        report, message = event.entry.task, event.entry.message
        message = _said(report.status.message, report.artifacts) if report else message
        if message and message.parts and message != task.brief:
            said.append(message)
    return said

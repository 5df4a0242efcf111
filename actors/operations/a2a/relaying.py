"""The worker's side of a task that an outside A2A agent does."""

import os

from attrs import evolve, frozen

from gossip.actors.operations.a2a import views
from gossip.actors.operations.a2a.parts import Packer, Unpacker, check_fits, theirs, with_mark
from gossip.actors.scopes.scopes import Member
from gossip.actors.tasks.tasks import Act, Tasks
from gossip.protocol import codec
from gossip.protocol.a2a import Artifact, Message, Part, Role, Struct, TaskState, TaskStatus
from gossip.protocol.control.answers.a2a import LatestRequest
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.work.tasks import OF_TASK, Task, Verb

_VERBS = frozendict(
    {
        TaskState.INPUT_REQUIRED: Verb.ASK,
        TaskState.AUTH_REQUIRED: Verb.ASK,
        TaskState.COMPLETED: Verb.RESULT,
        TaskState.FAILED: Verb.FAIL,
        TaskState.REJECTED: Verb.REJECT,
        TaskState.CANCELED: Verb.WITHDRAW,
    }
)
_MARKS = frozendict({TaskState.AUTH_REQUIRED: views.AUTH, TaskState.SUBMITTED: views.BEGUN})
_MAX_PARTS = 1000  # of an artifact; past that, runs of plain text are joined


@frozen
class _Event:
    metadata: Struct | None = None


@frozen
class Report:
    """A status with all the artifacts so far or, if it has `chunk` flags, with one chunk."""

    status: TaskStatus
    artifacts: tuple[Artifact, ...] = ()
    chunk: Struct | None = None
    metadata: Struct | None = None  # the task's
    event: _Event = _Event()
    bare: bool = False  # the agent answered with the status's message, and made no task


async def latest(member: Member, task: Task) -> LatestRequest:
    """The initiator's latest message, whole."""
    said = task.said if task.verb in (Verb.ANSWER, Verb.REVISE) and task.said else task.brief
    message = await Unpacker(member.home).message(said)
    if message is None or any((part.url or "").startswith("gossip:") for part in message.parts):
        raise Refusal("the message is empty, or a file in it is too large or has not arrived")
    return {
        "message": codec.plain(message),
        "request": views.marked(said.metadata, views.REQUEST),
        "initiator": fingerprint(task.peer),
        "context": views.context_of(task),
        # Commands have no contexts, and their inboxes no use for chunks.
        "wants_chunks": bool(task.brief.context_id),
    }


async def report(member: Member, task: Task, given: Report) -> None:
    packer, state = Packer(member.home), given.status.state
    verb = _VERBS.get(state, Verb.PROGRESS)
    said = await packer.message(
        given.status.message or Message(os.urandom(8).hex(), Role.AGENT, [])
    )
    artifacts = [await packer.artifact(_compact(artifact)) for artifact in given.artifacts]
    if mark := views.BARE if given.bare else _MARKS.get(state):
        said = evolve(said, parts=said.parts or [Part("")])
        said = evolve(said, metadata=with_mark(said.metadata, mark, True))
    if verb is not Verb.RESULT:
        flags = given.chunk or {}
        artifacts = [
            evolve(a, metadata=with_mark(a.metadata, views.CHUNK, flags)) for a in artifacts
        ]
    elif not artifacts:
        parts, marked = said.parts or [Part("")], with_mark(said.metadata, views.REPLY, True)
        artifacts = [Artifact(said.message_id, parts, "", "", marked, said.extensions)]
        said = evolve(said, parts=[])
    if given.metadata or given.event.metadata:
        of_task = with_mark(theirs(given.metadata), views.EVENT, given.event.metadata)
        said = evolve(said, metadata=with_mark(said.metadata, OF_TASK, of_task))
    check_fits(said, artifacts)
    await member.address(Tasks).ask(Act(task.id, verb, said, tuple(artifacts)))


def _compact(artifact: Artifact) -> Artifact:
    """A text that was streamed a token at a time would not fit one entry as so many parts."""
    parts = artifact.parts
    if len(parts) <= _MAX_PARTS or any(part != Part(part.text) for part in parts):
        return artifact
    return evolve(artifact, parts=[Part("".join(part.text or "" for part in parts))])

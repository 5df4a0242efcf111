"""What a worker is told: a step's brief, or what the owner said of its last turn."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from itertools import chain, takewhile

from attrs import evolve

from gossip.actors.logs.content import message_of
from gossip.actors.scopes.scopes import Home
from gossip.actors.tasks.tasks import RUN_CONTEXT
from gossip.protocol import codec
from gossip.protocol.a2a import Message, Part, text_of
from gossip.protocol.control.wire import INLINE_TEXT, PREVIEW
from gossip.protocol.logs.blob import Blob, is_body
from gossip.protocol.work.evidence import Outcome
from gossip.protocol.work.record import Branch, RunRecord
from gossip.protocol.work.source import PATCH, Source
from gossip.protocol.work.step import Step

_MAX_FILES = 60
_HALTED = (Outcome.LIMITED, Outcome.PAUSED)
_BY_HAND = (
    "\n\nRun `gossip task checkout {task}`, and make the change in the folder that it prints. "
    "`gossip task result` collects it from there."
)

type Text = str | Iterable[Part]


def body_of(parts: Iterable[Part]) -> Blob | None:
    return next(filter(None, (Blob.of(part) for part in parts if is_body(part))), None)


def patch_of(parts: Iterable[Part]) -> Blob | None:
    return next(filter(None, (Blob.of(part) for part in parts if part.filename == PATCH)), None)


def whole(home: Home, text: Text) -> Iterator[bytes]:
    """A text's bytes. If it has a body that has since expired, they are only its start."""
    if isinstance(text, str):
        yield text.encode()
    elif (body := body_of(text)) and home.blobs.has(body.hash):
        yield from home.blobs.plaintext(body)
    else:
        yield text_of(list(text)).encode()


async def brief(
    home: Home, record: RunRecord, step: Step, steps: Mapping[str, Step], local: bool
) -> Message:
    subtask = step.subtask
    texts: list[Text] = [subtask.brief, record.subject]
    files = _edits(home, step) if record.branch else _files(record.subject)
    if subtask.criteria:
        texts += ["\n\n## The result is accepted if\n", subtask.criteria]
    if record.goal and not record.subject:
        texts += ["\n\n## This is one part of\n", record.goal]
    for id in subtask.after:
        texts += [f"\n\n## The result of {id}\n", steps[id].result]
        files += [] if record.branch else _files(steps[id].result)
    if step.result:
        texts += ["\n\n## An earlier attempt\n", step.result]
    if step.feedback:
        texts += ["\n\n## Change request\n", step.feedback_for(local)]
    if account := _interruption(step):
        texts += ["\n\n## Work on this was interrupted, and its edits are in place\n", account]
    if step.answer:
        texts += ["\n\n## A question\n", step.question, "\n\n## Its answer\n", step.answer]
    if left_out := len(files[_MAX_FILES:]):
        texts += [f"\n\n{left_out} more files of these results did not fit in this brief."]
    return await _message(home, record, step, texts, files[:_MAX_FILES], local)


async def reply(home: Home, record: RunRecord, step: Step, text: str, local: bool) -> Message:
    return await _message(home, record, step, [text], [], local)


async def _message(
    home: Home, record: RunRecord, step: Step, texts: list[Text], files: list[Part], local: bool
) -> Message:
    if record.branch:
        note = _BY_HAND.format(task=step.task)
        source = codec.plain(Source.of(record.branch, record.id, step.id, local))
        texts, files = [*texts, note], [*files, *_checkout(record.branch, local)]
        files.append(Part(data={"git": source, "note_length": len(note)}))
    parts = await _text(home, chain.from_iterable(whole(home, text) for text in texts))
    return evolve(message_of(parts + files), context_id=RUN_CONTEXT + record.id)


def _checkout(branch: Branch, local: bool) -> list[Part]:
    bundles = () if local else branch.bundles
    return [Part(url=url, filename=f"{at}.bundle") for at, url in enumerate(bundles, 1)]


def _interruption(step: Step) -> str:
    """The account of the last worker that was halted after it had done something."""
    halted = takewhile(lambda a: a.outcome in _HALTED, reversed(step.history[:-1]))
    return next(filter(None, (attempt.reason.partition("\n")[2] for attempt in halted)), "")


def _edits(home: Home, step: Step) -> list[Part]:
    """The patch of its latest turn, from which the next goes on."""
    patches = (part for part in step.kept if part.filename == PATCH)
    return [part for part in patches if (blob := Blob.of(part)) and home.blobs.has(blob.hash)][:1]


def _files(parts: Iterable[Part]) -> list[Part]:
    return [part for part in parts if Blob.of(part) and not is_body(part)]


async def _text(home: Home, chunks: Iterator[bytes]) -> list[Part]:
    start = bytearray()
    for chunk in chunks:
        start += chunk
        if len(start) > INLINE_TEXT:
            break
    else:
        return [Part(start.decode(errors="replace"))]

    async def everything() -> AsyncIterator[bytes]:
        for chunk in chain([bytes(start)], chunks):
            yield chunk

    body = await home.blobs.put(everything(), lambda size: None)
    return [Part(start[:PREVIEW].decode(errors="ignore")), body.as_body()]

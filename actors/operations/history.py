"""Looking back: history, search, and one whole message with its receipts."""

import codecs
from typing import cast

import trio

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.control.onlookers import Viewer, viewers
from gossip.actors.mail.inbox import EVENT_OVERHEAD
from gossip.actors.mail.views import BODY_CAP, OUTPUT_CAP, WHOLE, event_view
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import deposits, events, receipts, roster, search
from gossip.actors.store.blob_files import BlobFolder
from gossip.actors.store.events import Event
from gossip.protocol import pasted
from gossip.protocol.control.answers.history import History, Progress, WholeEvent
from gossip.protocol.control.answers.inbox import EventView
from gossip.protocol.control.operations.history import ListHistory, ShowEvent
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.blob import Blob, body_of
from gossip.protocol.pasted import folded

_DEFAULT_LIMIT = 20
_MAX_LIMIT = 20_000
_MAX_UNSEARCHED = 100
_ASKED_CAP = 8 << 20  # of bodies, when the caller has said how many events it wants
_STATUSES = ["queued", "stored", "dropped", "read"]


@handles(ListHistory)
async def history(call: Call, request: ListHistory) -> History:
    limit = request.limit
    if limit is not None and not 0 < limit <= _MAX_LIMIT:
        raise Refusal(f"the limit must be from 1 to {_MAX_LIMIT}; page back with --before")
    wanted, room = limit or _DEFAULT_LIMIT, _ASKED_CAP if limit else OUTPUT_CAP
    until = (await _find(call, request.before))[1].seq if request.before else None
    found: list[tuple[Viewer, Event]] = []
    total, unsearched = 0, list[str]()
    for member in await viewers(call):
        latest, unread = await _latest(member, request.words, until, wanted + 1)
        found += [(member, event) for event in latest]
        unsearched += unread
        if not request.words:  # counting matches would mean a full scan
            total += await member.node.transact(
                events.count_history, member.node.row, member.key, until
            )
    found.sort(key=lambda pair: -pair[1].seq)
    views: list[EventView] = []
    for member, event in found[:wanted]:
        view = event_view(member.node, event, BODY_CAP if limit else BODY_CAP // 8)
        room -= len(view["text"]) + EVENT_OVERHEAD
        if room < 0:
            break
        views.append(view)
    remaining = None if request.words else total - len(views)
    more = len(found) > len(views)
    answer: History = {"events": views[::-1], "more": more, "remaining": remaining}
    return answer | {"unsearched": unsearched[:_MAX_UNSEARCHED]} if unsearched else answer


async def _latest(
    member: Viewer, words: str, before: int | None, limit: int
) -> tuple[list[Event], list[str]]:
    """With the ids of those that cannot be searched yet."""
    row = member.node.row
    if not words:
        return await member.node.transact(events.history, row, member.key, before, limit), []
    found, unsearched = list[Event](), list[str]()
    wanted, blobs = folded(words).split(), member.node.home.blobs
    while len(found) < limit:  # a page at a time, so that mail is not held up
        page, before = await member.node.transact(
            search.page, row, member.key, wanted, before, limit
        )
        for event in page:
            lacking, body = search.lacking(event, wanted), body_of(event.entry.parts)
            if not lacking or not body:
                found.append(event)
            elif not await trio.to_thread.run_sync(blobs.is_sound, body.hash):
                unsearched.append(event.id)
            elif await trio.to_thread.run_sync(_holds, blobs, body, lacking):
                found.append(event)
        if before is None:
            break
    return found[:limit], unsearched


def _holds(blobs: BlobFolder, body: Blob, words: list[str]) -> bool:
    """Whether a long body has all these words."""
    decode, tail = codecs.getincrementaldecoder("utf-8")("replace").decode, ""
    for chunk in blobs.plaintext(body):
        text = tail + folded(decode(chunk))
        if not (words := [word for word in words if word not in text]):
            return True
        tail = text[-max(map(len, words)) :]
    return False


async def _find(call: Call, id: str) -> tuple[Viewer, Event]:
    prefix = pasted.unwrap(id)
    found = [
        (member, event)
        for member in await viewers(call)
        for event in await member.node.transact(events.find, member.node.row, member.key, prefix)
    ]
    absent = f"there is no message {id[:64]!r}; see `gossip history`"
    return pasted.only(found, prefix, absent)


async def _delivery_view(member: Viewer, event: Event) -> Progress:
    """How far a member's own message has got. `status` is that of the slowest addressee."""
    found = await member.node.transact(receipts.deliveries, member.node.row, event)
    status = min((delivery.status for delivery in found), key=_STATUSES.index, default="queued")
    carriers = await member.node.transact(
        deposits.carriers, member.node.row, event, member.node.home.clock()
    )
    progress: Progress = {
        "status": status,
        "receipts": [
            {"name": d.name, "fingerprint": d.fingerprint, "status": d.status} for d in found
        ],
        "carried_by": carriers if status == "queued" else [],
    }
    if status == "queued" and (why := await _why_stranded(member, event)):
        progress["stranded"] = why
    return progress


async def _why_stranded(member: Viewer, event: Event) -> str:
    if isinstance(member, Member) and member.why_out:
        return member.why_out
    peer = await member.node.transact(roster.peer, member.node.row, event.recipient)
    if not peer or peer.present:
        return ""
    return roster.absence(peer.name, peer.key, member.node.keys.ownership.banned)


@handles(ShowEvent)
async def show(call: Call, request: ShowEvent) -> WholeEvent:
    member, event = await _find(call, request.id)
    view = cast(WholeEvent, event_view(member.node, event, WHOLE))

    async def look() -> bool:
        view.update(cast(WholeEvent, await _delivery_view(member, event)))
        if request.until == "carried":
            return bool(view["carried_by"]) or view["status"] != "queued"
        return view["status"] in (request.until, "dropped", "read")

    if event.author == member.key and event.log is not None:
        arrived = await member.node.bell.until(look, request.wait) and view["status"] != "dropped"
        view["timed_out"] = not arrived and request.wait > 0
    return view

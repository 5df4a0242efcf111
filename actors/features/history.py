"""Looking back: history, search, and one whole message with its receipts."""

from attrs import asdict

from gossip.actors.calls import Call, Json
from gossip.actors.inbox import EVENT_OVERHEAD
from gossip.actors.scopes import Feature, Member
from gossip.actors.store import deposits, events, receipts, search
from gossip.actors.store.events import Event
from gossip.actors.views import BODY_CAP, OUTPUT_CAP, WHOLE, event_view
from gossip.protocol import pasted
from gossip.protocol.errors import Refusal

_DEFAULT_LIMIT = 20
_MAX_LIMIT = 20_000
_ASKED_CAP = 8 << 20  # of bodies, when the caller has said how many events it wants
_STATUSES = ["queued", "stored", "dropped", "read"]


async def history(
    call: Call, *, words: str = "", limit: int | None = None, before: str = ""
) -> Json:
    """The latest events, oldest first. `more` says that there are earlier ones."""
    if limit is not None and not 0 < limit <= _MAX_LIMIT:
        raise Refusal(f"the limit must be from 1 to {_MAX_LIMIT}; page back with --before")
    wanted, room = limit or _DEFAULT_LIMIT, _ASKED_CAP if limit else OUTPUT_CAP
    until = (await _find(call, before))[1].seq if before else None
    found: list[tuple[Member, Event]] = []
    total = 0
    for member in await call.members():
        found += [(member, event) for event in await _latest(member, words, until, wanted + 1)]
        if not words:  # counting matches would mean a full scan
            total += await member.transact(events.count_history, member.node.row, member.key, until)
    found.sort(key=lambda pair: -pair[1].seq)
    views: list[Json] = []
    for member, event in found[:wanted]:
        view = event_view(member.node, event, BODY_CAP if limit else BODY_CAP // 8)
        room -= len(view["text"]) + EVENT_OVERHEAD
        if room < 0:
            break
        views.append(view)
    remaining = None if words else total - len(views)
    return {"events": views[::-1], "more": len(found) > len(views), "remaining": remaining}


async def _latest(member: Member, words: str, before: int | None, limit: int) -> list[Event]:
    row = member.node.row
    if not words:
        return await member.transact(events.history, row, member.key, before, limit)
    found: list[Event] = []
    while len(found) < limit:  # a page at a time, so that mail is not held up
        page, before = await member.transact(search.page, row, member.key, words, before, limit)
        found += page
        if before is None:
            break
    return found[:limit]


async def _find(call: Call, id: str) -> tuple[Member, Event]:
    prefix = pasted.unwrap(id)
    found = [
        (member, event)
        for member in await call.members()
        for event in await member.transact(events.find, member.node.row, member.key, prefix)
    ]
    absent = f"there is no message {id[:64]!r}; see `gossip history`"
    return pasted.only(found, prefix, absent)


async def _delivery_view(member: Member, event: Event) -> Json:
    """How far a member's own message has got. `status` is that of the slowest addressee."""
    found = await member.transact(receipts.deliveries, member.node.row, event)
    status = min((delivery.status for delivery in found), key=_STATUSES.index, default="queued")
    carriers = await member.transact(deposits.carriers, member.node.row, event, member.home.clock())
    return {
        "status": status,
        "receipts": [asdict(delivery) for delivery in found],
        "carried_by": carriers if status == "queued" else [],
    }


async def show(call: Call, *, id: str, until: str = "read", wait: float = 0) -> Json:
    """One whole event. For the caller's own, this can wait until it has got so far."""
    member, event = await _find(call, id)
    view = event_view(member.node, event, WHOLE)

    async def look() -> bool:
        view.update(await _delivery_view(member, event))
        if until == "carried":
            return bool(view["carried_by"]) or view["status"] != "queued"
        return view["status"] in (until, "dropped", "read")

    if event.author == member.key and event.log is not None:
        arrived = await member.node.bell.until(look, wait) and view["status"] != "dropped"
        view["timed_out"] = not arrived and wait > 0
    return view


FEATURE = Feature(operations={"history": history, "show": show})

"""Reading mail. `inbox` lends events; `read` confirms that the client has written them out."""

from functools import partial

from gossip.actors.calls import Call, Json
from gossip.actors.inbox import EVENT_OVERHEAD, Inbox, MarkRead, Release, Take
from gossip.actors.scopes import Feature, Member
from gossip.actors.store.events import Event
from gossip.actors.views import BODY_CAP, OUTPUT_CAP, WHOLE, event_view
from gossip.protocol.errors import Refusal

_STREAM_CAP = 3 << 20
_QUIET = {"presence"}  # these come with other mail, but do not end a wait


async def borrow(
    call: Call, member: Member, limit: int, size: int, task: str | None = None, count: bool = True
) -> tuple[list[Event], int]:
    """Unread events, which no other client gets until this one confirms them or goes away."""
    inbox, client = member.address(Inbox), call.client
    client.farewells[inbox] = partial(inbox.nudge, Release(client))
    return await inbox.ask(Take(client, limit, size, task, count))


async def inbox(
    call: Call,
    *,
    wait: float = 0,
    peek: bool = False,
    limit: int = 1000,
    stream: bool = False,
    confirm: tuple[int, ...] = (),
) -> Json:
    """A `stream` has no cap meant for models, and no exact count of what remains."""
    if limit < 1:
        raise Refusal("the limit must be at least 1")
    if confirm:
        await read(call, loan=confirm)
    answer: Json = {}

    async def look() -> bool:
        answer.update(await _gather(call, peek, limit, stream))
        kinds = {event["kind"] for event in answer["events"]}
        return bool(answer["remaining"] or (kinds if stream else kinds - _QUIET))

    return {"timed_out": not await call.home.bell.until(look, wait) and wait > 0, **answer}


async def _gather(call: Call, peek: bool, limit: int, stream: bool) -> Json:
    room, cap = (_STREAM_CAP, WHOLE) if stream else (OUTPUT_CAP, BODY_CAP)
    views: list[Json] = []
    loan, remaining = [], 0
    for member in await call.members():
        full = len(views) >= limit or room <= 0
        if peek or full:
            taken, more = await member.address(Inbox).ask(Take(None, limit - len(views) or 1, room))
        else:
            taken, more = await borrow(call, member, limit - len(views), room, count=not stream)
        remaining += more + (len(taken) if full else 0)
        if not full:
            fresh = [event_view(member.node, event, cap) for event in taken]
            room -= sum(len(view["text"]) + EVENT_OVERHEAD for view in fresh)
            views += fresh
            loan += [] if peek else [event.seq for event in taken]
    return {"events": views, "remaining": remaining, "loan": loan}


async def read(call: Call, *, loan: tuple[int, ...]) -> Json:
    for member in await call.members():
        await member.address(Inbox).ask(MarkRead(list(loan)))
    return {}


FEATURE = Feature(operations={"inbox": inbox, "read": read})

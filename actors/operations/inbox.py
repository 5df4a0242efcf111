"""Reading mail. `inbox` lends events; `read` confirms that the client has written them out."""

from functools import partial

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.mail.inbox import EVENT_OVERHEAD, Inbox, MarkRead, Release, Take
from gossip.actors.mail.views import BODY_CAP, OUTPUT_CAP, WHOLE, event_view
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import legs
from gossip.actors.store.events import Event
from gossip.protocol.control.answers.inbox import EventView, Mail
from gossip.protocol.control.operations.inbox import ConfirmRead, ReadInbox
from gossip.protocol.errors import Refusal

_STREAM_CAP = 3 << 20
_QUIET = {"presence"}  # these come with other mail, but do not end a wait


async def borrow(
    call: Call, member: Member, limit: int, size: int, task: str | None = None, count: bool = True
) -> tuple[list[Event], int]:
    """Unread events, which no other client gets until this one confirms them or goes away."""
    inbox, client = member.address(Inbox), call.connection
    client.on_disconnect[inbox] = partial(inbox.nudge, Release(client))
    return await inbox.ask(Take(client, limit, size, task, count))


@handles(ReadInbox)
async def inbox(call: Call, request: ReadInbox) -> Mail:
    if request.limit < 1:
        raise Refusal("the limit must be at least 1")
    if request.confirm:
        await read(call, ConfirmRead(loan=request.confirm))
    answer: Mail = {"events": [], "remaining": 0}

    async def look() -> bool:
        answer.update(await _gather(call, request.peek, request.limit, request.stream))
        if request.quiet:
            answer["events"] = [event for event in answer["events"] if event["kind"] not in _QUIET]
        news = (event for event in answer["events"] if request.stream or _ends_a_wait(event))
        return bool(answer["remaining"] or any(news))

    has_come = await call.home.bell.until(look, request.wait)
    return answer | {"timed_out": not has_come and request.wait > 0}


def _ends_a_wait(event: EventView) -> bool:
    """An approval with no remark asks nothing of its worker, who is waiting for the next task."""
    is_bare = not (event["text"] or event.get("files") or event.get("data"))
    return event["kind"] not in _QUIET and not (event.get("verb") == "approve" and is_bare)


async def _gather(call: Call, peek: bool, limit: int, stream: bool) -> Mail:
    room, cap = (_STREAM_CAP, WHOLE) if stream else (OUTPUT_CAP, BODY_CAP)
    views: list[EventView] = []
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
            if not stream and (ids := {view["task"] for view in fresh if view["task"]}):
                ended = await member.transact(legs.ended, member.row, ids)
                fresh = [
                    view | {"ended": True} if view["task"] in ended else view for view in fresh
                ]
            room -= sum(len(view["text"]) + EVENT_OVERHEAD for view in fresh)
            views += fresh
            loan += [] if peek else [event.seq for event in taken]
    return {"events": views, "remaining": remaining, "loan": loan}


@handles(ConfirmRead)
async def read(call: Call, request: ConfirmRead) -> None:
    for member in await call.members():
        await member.address(Inbox).ask(MarkRead(list(request.loan)))
        if request.release:
            member.address(Inbox).nudge(Release(call.connection))

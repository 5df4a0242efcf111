"""What needs the person. None of it but linking needs an identity."""

from gossip.actors.control.callers import identity_name
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import Send, handles, streams
from gossip.actors.waiting.prompts import Close, Open, Prompts
from gossip.actors.waiting.waiting import Link, List, Settle, Waiting
from gossip.protocol.control.answers.waiting import Answered, Linked, WaitingList
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.waiting import (
    AnswerWaiting,
    AwaitAnswer,
    FollowWaiting,
    LinkWaiting,
    ListWaiting,
)
from gossip.protocol.errors import Refusal
from gossip.protocol.shared.waiting import Answer

_ECHO = 5.0  # how long an answer waits for another machine to carry it out


@handles(ListWaiting)
async def list_(call: Call, _: ListWaiting) -> WaitingList:
    return {"items": await call.home.address(Waiting).ask(List())}


@streams(FollowWaiting)
async def follow(call: Call, _: FollowWaiting, send: Send[WaitingList]) -> None:
    sent: WaitingList | None = None

    async def look() -> None:
        nonlocal sent
        if (now := await list_(call, ListWaiting())) != sent:
            await send(sent := now)

    await call.home.bell.follow(look)


@handles(AnswerWaiting)
async def answer(call: Call, request: AnswerWaiting) -> Answered:
    """The person is who `--as` says or the OS user, and never an agent's session or project."""
    home = call.home
    person = await identity_name(home, Caller(name=call.caller.name, user=call.caller.user))
    given = Answer(request.id, request.verb, request.text)
    item = await home.address(Waiting).ask(Settle(given, person))

    async def has_gone() -> bool:
        return all(each["id"] != item["id"] for each in await home.address(Waiting).ask(List()))

    settled = item["machine"] is None or await home.bell.until(has_gone, _ECHO)
    return {"id": item["id"], "who": item["who"], "verb": request.verb, "settled": settled}


@handles(LinkWaiting)
async def link(call: Call, request: LinkWaiting) -> Linked:
    member, peer = await call.addressee(request.peer)
    if peer.node == member.node.id:
        raise Refusal(f"{peer.name} is on this machine, which `gossip waiting` covers already")
    mutual = await call.home.address(Waiting).ask(Link(member, peer.key, request.linked))
    return {"peer": peer.name, "me": member.name, "linked": request.linked, "mutual": mutual}


@handles(AwaitAnswer)
async def await_answer(call: Call, request: AwaitAnswer) -> None:
    prompts = call.home.address(Prompts)
    try:
        if shown := await prompts.ask(Open(request.beat, request.prompt, request.anew)):
            await shown.settled.wait()
    finally:
        prompts.nudge(Close(request.beat, request.prompt))

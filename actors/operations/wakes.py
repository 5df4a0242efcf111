"""What hooks ask of a supervisor, and the user's hand on wakes."""

from contextlib import suppress
from functools import partial

import trio

from gossip.actors.control.callers import identity_name
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.edits.edits import Edits, Note
from gossip.actors.mail.inbox import Inbox, IsNothingLent, SettleReading
from gossip.actors.operations.brain import has_chores
from gossip.actors.scopes.scopes import Home, Member
from gossip.actors.sessions import processes
from gossip.actors.sessions.sessions import Hooked, Sessions
from gossip.actors.sessions.waker import (
    Pause,
    Report,
    Standing,
    Tell,
    Unheard,
    Wait,
    Waker,
    members_named,
    unread,
)
from gossip.actors.store import roster
from gossip.actors.store.sessions import Session
from gossip.actors.waiting.prompts import Moved, Open, Prompts
from gossip.protocol.control import wakes
from gossip.protocol.control.answers.wakes import Digest, HeldMail, Notice, SessionView, WakeStatus
from gossip.protocol.control.hooks import ASKS, MARK, PROMPT, START, STOP, SUBAGENT
from gossip.protocol.control.operations.wakes import (
    AwaitWake,
    Beat,
    GetDigest,
    GetWakes,
    PauseWakes,
    RunHook,
)
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.identity import check_name, fingerprint

_CONFIRMING = 1.0
_NOT_YOURS = (
    f"{MARK} That mail is for the agent that started you, and stays unread. Do not act on it."
)


async def _session(call: Call, beat: Beat) -> Session | None:
    name = call.caller.name and check_name(call.caller.name)
    return await call.home.address(Sessions).ask(Hooked(beat, name))


@handles(RunHook)
async def hook(call: Call, request: RunHook) -> Notice:
    home, beat, activity = call.home, request.beat, request.activity
    answer: Notice = {"notice": ""} if activity.is_aside else await _of_mail(call, request)
    if beat.moment != ASKS:
        await home.address(Prompts).ask(Moved(beat, activity))
    elif request.prompt and (host := processes.of_hook(beat.pid)):
        await home.address(Prompts).ask(Open(beat, request.prompt, is_new=True))
        answer["host"] = host.pid
    with suppress(Refusal):  # the agent must still hear of its mail
        if duty := await home.address(Edits).ask(Note(beat, activity)):
            answer["duty"] = duty
    return answer


async def _of_mail(call: Call, request: RunHook) -> Notice:
    beat = request.beat
    if not (session := await _session(call, beat)):
        return {"notice": ""}
    if beat.reader:
        await _await_confirmation(call.home, session)
    if beat.reader == SUBAGENT:
        return {"notice": _NOT_YOURS if await _settle_reading(call.home, session, True) else ""}
    if beat.reader or beat.moment == START or (beat.moment == PROMPT and request.manner.by_user):
        await _settle_reading(call.home, session, False)
    unheard = Unheard(session.name, beat.moment == STOP)
    is_due = await has_chores(call.home, session.name, beat.moment)
    notice = await _notice(call.home, Tell(session, beat.moment, request.manner), unheard)
    return notice | {"chores_for": session.name} if is_due else notice


async def _await_confirmation(home: Home, session: Session) -> None:
    """An MCP server confirms mail after it has written it, so the hook may be here first."""
    with trio.move_on_after(_CONFIRMING):
        for member in members_named(home, session.name):
            await member.node.bell.until(partial(_is_nothing_lent, member))


async def _is_nothing_lent(member: Member) -> bool:
    return await member.address(Inbox).ask(IsNothingLent())


async def _settle_reading(home: Home, session: Session, undo: bool) -> bool:
    """Says whether any mail has become unread again."""
    members = members_named(home, session.name)
    return any([await member.address(Inbox).ask(SettleReading(undo)) for member in members])


@handles(AwaitWake)
async def wait(call: Call, request: AwaitWake) -> Notice:
    if not (session := await _session(call, request.beat)) or not session.wake:
        return {"notice": ""}
    waiter = Wait(session, request.gap)
    return await _notice(call.home, waiter, Unheard(session.name, False, waiter))


async def _notice(home: Home, request: Tell | Wait, unheard: Unheard) -> Notice:
    try:
        return {"notice": await home.address(Waker).ask(request)}
    except trio.Cancelled:
        home.address(Waker).nudge(unheard)
        raise


@handles(GetDigest)
async def digest(call: Call, _: GetDigest) -> Digest:
    rows = {member.row for member in await call.members()}
    name = await identity_name(call.home, call.caller)
    counts = wakes.counts(pile for pile in await unread(call.home, name) if pile.member in rows)
    return {"digest": wakes.notice(counts, name), "counts": counts}


@handles(GetWakes)
async def report(call: Call, _: GetWakes) -> WakeStatus:
    paused, standings = await call.home.address(Waker).ask(Report())
    return {"paused": paused, "sessions": [await _view(call.home, s) for s in standings]}


async def _view(home: Home, standing: Standing) -> SessionView:
    session = standing.session
    held: list[HeldMail] = []
    for member in members_named(home, session.name):
        for pile in (pile for pile in standing.held if pile.member == member.row):
            peer = await member.transact(roster.peer, member.node.row, pile.author)
            sender = fingerprint(pile.author)
            held.append(
                {
                    "from": peer.name if peer else sender[:8],
                    "fingerprint": sender,
                    "gossip": member.node.name,
                    "what": pile.sort.lane.value if pile.sort.lane else None,
                    "count": pile.count,
                }
            )
    return {
        "name": session.name,
        "harness": session.harness,
        "folder": session.folder,
        "state": standing.state,
        "wake": "auto" if standing.wakeable else None,
        "paused": standing.paused,
        "held": held,
    }


@handles(PauseWakes)
async def pause(call: Call, request: PauseWakes) -> WakeStatus:
    name = request.name and check_name(request.name)
    if name and request.paused and not members_named(call.home, name):
        raise Refusal(f"{name} is in no gossip here; see `gossip wake status`")
    await call.home.address(Waker).ask(Pause(name, request.paused))
    return await report(call, GetWakes())

"""What hooks ask of a supervisor, and the user's hand on wakes."""

import trio

from gossip.actors.callers import identity_name
from gossip.actors.calls import Call, Json
from gossip.actors.features.brain import chores
from gossip.actors.scopes import Feature, Home
from gossip.actors.sessions import Beat, Hooked, Sessions
from gossip.actors.store import roster
from gossip.actors.store.sessions import Session
from gossip.actors.waker import (
    Doorbell,
    Manner,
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
from gossip.protocol import wakes
from gossip.protocol.errors import Refusal
from gossip.protocol.hooks import STOP
from gossip.protocol.identity import check_name, fingerprint
from gossip.protocol.wakes import WakeSettings


async def _session(call: Call, beat: Beat) -> Session | None:
    name = call.caller.name and check_name(call.caller.name)
    return await call.home.address(Sessions).ask(Hooked(beat, name))


async def hook(call: Call, *, beat: Beat, manner: Manner) -> Json:
    if not (session := await _session(call, beat)):
        return {"notice": ""}
    unheard = Unheard(session.name, beat.moment == STOP)
    more = await chores(call.home, session.name, beat.moment)
    return await _notice(call.home, Tell(session, beat.moment, manner), unheard) | more


async def wait(call: Call, *, beat: Beat, gap: float = 0) -> Json:
    """Returns a notice when the session should wake, or none if this wait is no longer needed."""
    if not (session := await _session(call, beat)):
        return {"notice": ""}
    request = Wait(session, gap)
    return await _notice(call.home, request, Unheard(session.name, False, request))


async def _notice(home: Home, request: Tell | Wait, unheard: Unheard) -> Json:
    try:
        return {"notice": await home.address(Waker).ask(request)}
    except trio.Cancelled:
        home.address(Waker).nudge(unheard)
        raise


async def digest(call: Call) -> Json:
    rows = {member.row for member in await call.members()}
    name = await identity_name(call.home, call.caller)
    counts = wakes.counts(pile for pile in await unread(call.home, name) if pile.member in rows)
    return {"digest": wakes.notice(counts, name), "counts": counts}


async def report(call: Call) -> Json:
    paused, standings = await call.home.address(Waker).ask(Report())
    return {"paused": paused, "sessions": [await _view(call.home, s) for s in standings]}


async def _view(home: Home, standing: Standing) -> Json:
    session, held = standing.session, []
    for member in members_named(home, session.name):
        for pile in (pile for pile in standing.held if pile.member == member.row):
            peer = await member.transact(roster.peer, member.node.row, pile.author)
            sender = fingerprint(pile.author)
            held.append(
                {
                    "from": peer.name if peer else sender[:8],
                    "fingerprint": sender,
                    "gossip": member.node.name,
                    "what": pile.sort.lane and pile.sort.lane.value,
                    "count": pile.count,
                }
            )
    return {
        "name": session.name,
        "harness": session.harness,
        "folder": session.folder,
        "state": standing.state,
        "wake": "auto" if session.wake and not standing.paused else None,
        "paused": standing.paused,
        "held": held,
    }


async def pause(call: Call, *, paused: bool, name: str = "") -> Json:
    """Of one identity, or of all. Resuming also refills the budget."""
    name = name and check_name(name)
    if name and paused and not members_named(call.home, name):
        raise Refusal(f"{name} is in no gossip here; see `gossip wake status`")
    await call.home.address(Waker).ask(Pause(name, paused))
    return await report(call)


FEATURE = Feature(
    operations={
        "hook": hook,
        "hook.wait": wait,
        "digest": digest,
        "wakes": report,
        "wakes.pause": pause,
    },
    home=(Sessions, Waker),
    member=(Doorbell,),
    settings=(WakeSettings,),
    stage=2,
)

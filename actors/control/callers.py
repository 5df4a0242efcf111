"""Which identity a client acts as."""

import os
from copy import replace

from gossip.actors.scopes.scopes import Home
from gossip.actors.sessions.sessions import ONE_AT_A_TIME, Identify, IdentityChanged, Sessions
from gossip.actors.store import identities
from gossip.protocol.control.answers.parts import Noted
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.hooks import TOKEN, TOKEN_DIGITS
from gossip.protocol.errors import NotJoined
from gossip.protocol.keys.identity import check_name, name_from


def with_token(caller: Caller) -> Caller:
    if not caller.origin:
        return caller
    token = TOKEN + os.urandom(TOKEN_DIGITS // 2).hex()
    return replace(caller, origin=replace(caller.origin, token=token))


async def identity_name(home: Home, caller: Caller, joining: bool = False) -> str:
    if caller.name:
        return check_name(caller.name)
    if not (caller.origin and caller.origin.sessions):
        project = await home.transact(identities.of_project, caller.folder)
        return project or name_from(caller.user, "user")
    session = await home.address(Sessions).ask(Identify(caller.origin, "" if joining else None))
    if not session:
        raise NotJoined(
            "this session is in no gossip: run `gossip join`, or pass --as NAME if it has joined"
        )
    return session.name


async def on_joined(home: Home, caller: Caller, name: str) -> Noted:
    """Runs once the caller is in a gossip. Returns what to add to the answer."""
    home.announce(IdentityChanged(name))
    if not (caller.origin and caller.origin.sessions):
        return {}
    sessions, notes = home.address(Sessions), []
    if (before := await sessions.ask(Identify(caller.origin))) and before.name != name:
        notes.append(f"this session is now {name}, and no longer hears of {before.name}'s mail")
    session = await sessions.ask(Identify(caller.origin, name))
    if session and session.id.startswith(TOKEN):
        notes.append(f"for gossip's hook, not for you: {session.id}")
        if session.harness not in ONE_AT_A_TIME:
            notes.append(f"pass `--as {name}` to every gossip command, and `as` to its every tool")
    return {"notes": notes} if notes else {}

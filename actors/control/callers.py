"""Which identity a client acts as."""

import os
from copy import replace

from gossip.actors.scopes.scopes import Home
from gossip.actors.sessions.sessions import (
    ONE_AT_A_TIME,
    Holders,
    Identify,
    IdentityChanged,
    Sessions,
)
from gossip.actors.store import identities
from gossip.protocol.control.answers.parts import Noted
from gossip.protocol.control.caller import Caller, Origin
from gossip.protocol.control.hooks import TOKEN, TOKEN_DIGITS
from gossip.protocol.errors import NotJoined, Refusal
from gossip.protocol.keys.identity import check_name, name_from

ONE_NAME = (
    "All your shells are the same member, unless one joins with `gossip join --as NAME` "
    "and gives that option to each command."
)


def is_plain_shell(caller: Caller) -> bool:
    return not (caller.name or caller.origin)


def with_token(caller: Caller) -> Caller:
    if not caller.origin:
        return caller
    token = TOKEN + os.urandom(TOKEN_DIGITS // 2).hex()
    return replace(caller, origin=replace(caller.origin, token=token))


async def identity_name(home: Home, caller: Caller, joining: bool = False) -> str:
    if caller.name:
        if caller.must_own_name and caller.origin:
            await _refuse_anothers(home, caller.origin, caller.name)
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


async def _refuse_anothers(home: Home, origin: Origin, name: str) -> None:
    sessions = home.address(Sessions)
    if own := await sessions.ask(Identify(origin)):
        is_own = own.name == name
    else:  # its harness gives no id, so its sessions in one folder cannot be told apart
        holder = (await sessions.ask(Holders())).get(name)
        is_own = bool(
            holder and holder.harness in origin.sessions and holder.folder == origin.folder
        )
    if not is_own:
        raise Refusal(
            f"{name[:64]} is not this session's identity; leave `as` out, "
            "or first call join with it, which asks the user"
        )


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

"""Which identity a client acts as."""

from attrs import frozen

from gossip.actors.scopes import Home
from gossip.actors.sessions import ONE_AT_A_TIME, Identify, Origin, Sessions, Stirred
from gossip.actors.store import identities
from gossip.protocol.errors import Refusal
from gossip.protocol.hooks import TOKEN
from gossip.protocol.identity import check_name, name_from


@frozen
class Caller:
    """What every request says of where it comes from."""

    name: str = ""  # --as
    gossip: str = ""  # --in
    user: str = ""
    folder: str = ""
    origin: Origin | None = None  # if it is inside a harness


async def identity_name(home: Home, caller: Caller, joining: bool = False) -> str:
    if caller.name:
        return check_name(caller.name)
    if not (caller.origin and caller.origin.sessions):
        project = await home.transact(identities.of_project, caller.folder)
        return project or name_from(caller.user, "user")
    session = await home.address(Sessions).ask(Identify(caller.origin, "" if joining else None))
    if not session:
        raise Refusal(
            "this session is in no gossip: run `gossip join`, or pass --as NAME if it has joined"
        )
    return session.name


async def on_joined(home: Home, caller: Caller, name: str) -> dict[str, list[str]]:
    """Runs once the caller is in a gossip. Returns what to add to the answer."""
    home.announce(Stirred(name))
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

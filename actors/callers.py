"""Which identity a client acts as."""

from attrs import frozen

from gossip.actors.scopes import Home
from gossip.protocol.identity import check_name, name_from


@frozen
class Caller:
    """What every request says of where it comes from."""

    name: str = ""  # --as
    gossip: str = ""  # --in
    user: str = ""


async def identity_name(home: Home, caller: Caller, joining: bool = False) -> str:
    return check_name(caller.name) if caller.name else name_from(caller.user, "user")


async def on_joined(home: Home, caller: Caller, name: str) -> dict[str, object]:
    """Runs once the caller is in a gossip. Returns what to add to the answer."""
    return {}

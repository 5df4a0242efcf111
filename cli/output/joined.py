"""The answer to every way of joining a gossip, in words."""

from gossip.protocol import text
lazy from gossip.protocol.control.answers.joining import Joined

_NAMES_SHOWN = 12


def command_for(hash: str) -> str:
    """Other users can read a process's arguments, and `echo` is no process."""
    return f"echo {hash} | gossip join -"


def render(joined: Joined, verb: str = "joined") -> str:
    """`notes` are lines that the supervisor or the command has added for the user."""
    me, peers = joined["me"], joined["peers"]
    more = f" and {len(peers) - _NAMES_SHOWN} more" if len(peers) > _NAMES_SHOWN else ""
    return text.lines(
        f"{verb} {joined['name']} as {me['name']} ({me['fingerprint']})",
        f"also here: {', '.join(peers[:_NAMES_SHOWN])}{more}"
        if peers
        else "nobody else is here yet",
        joined["open"] and "strangers may be here: they can read broadcasts, but cannot wake you",
        *joined.get("notes", ()),
    )

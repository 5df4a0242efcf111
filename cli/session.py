"""What a command can tell of who is running it."""

import os
import pwd


def caller(name: str | None, gossip: str | None) -> dict[str, object]:
    """The fields of `actors.callers.Caller`."""
    return {
        "name": name or os.environ.get("GOSSIP_AS", ""),
        "gossip": gossip or "",
        "user": _user(),
    }


def _user() -> str:
    try:
        return os.environ.get("USER") or os.environ.get("LOGNAME") or pwd.getpwuid(os.getuid())[0]
    except KeyError:
        return "user"

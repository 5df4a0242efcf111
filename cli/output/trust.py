"""What the commands about trust, grants and contacts share."""

import time
lazy from collections.abc import Sequence

from gossip.cli.command import Arg
from gossip.protocol import text
lazy from gossip.protocol.control.answers.parts import Named
lazy from gossip.protocol.control.answers.trust import GrantView

PEER = Arg("peer", "a name in a gossip, a contact, or a whole fingerprint", metavar="PEER")
NAME = Arg("--name", "what you call this key", metavar="NAME")
_ROWS_SHOWN = 100
_UNITS = ("d", 86400), ("h", 3600), ("m", 60)


def who(peer: Named) -> str:
    name, fingerprint = peer["name"], str(peer["fingerprint"])
    return fingerprint if name in ("", fingerprint) else f"{name} ({fingerprint})"


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    more = len(rows) - _ROWS_SHOWN
    return text.lines(text.table(header, rows[:_ROWS_SHOWN]), more > 0 and f"{more} more in --json")


def left(expires: float | None) -> str:
    """The time until an expiry, in the largest unit of which two are left: 90m, 24h, 7d."""
    if not expires:
        return "no end"
    seconds = max(0.0, expires - time.time())
    unit, length = next((pair for pair in _UNITS if seconds >= 1.99 * pair[1]), ("s", 1))
    return f"{round(seconds / length)}{unit}"


def grants(listed: list[GrantView]) -> str:
    rows = [
        (
            grant["name"],
            grant["fingerprint"],
            grant["capability"],
            f"{grant['used']}/{grant['budget']}",
            left(grant["expires"]) if grant["expires"] else "0s",
            grant["state"],
        )
        for grant in listed
    ]
    return table(("PEER", "FINGERPRINT", "GRANT", "USED", "LEFT", "STATE"), rows)

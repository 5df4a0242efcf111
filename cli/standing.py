"""What the commands about trust, grants and contacts share."""

from __future__ import annotations

import time

from gossip.cli import text
from gossip.cli.command import Arg

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from gossip.cli.command import Json

PEER = Arg("peer", "a name in a gossip, a contact, or a whole fingerprint", metavar="PEER")
NAME = Arg("--name", "what you call this key", metavar="NAME")
_ROWS_SHOWN = 100


def who(peer: Json) -> str:
    return f"{peer['name']} ({peer['fingerprint']})" if peer["name"] else str(peer["fingerprint"])


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    more = len(rows) - _ROWS_SHOWN
    return text.lines(text.table(header, rows[:_ROWS_SHOWN]), more > 0 and f"{more} more in --json")


def left(expires: float | None) -> str:
    """The time until an expiry, rounded up a little so that a new 7d does not read as 6d."""
    return text.age((expires - time.time()) * 1.01) if expires else "no end"


def grants(listed: list[Json]) -> str:
    rows = [
        (
            grant["name"],
            grant["fingerprint"],
            grant["capability"],
            f"{grant['used']}/{grant['budget']}",
            left(grant["expires"]),
            grant["state"],
        )
        for grant in listed
    ]
    return table(("PEER", "FINGERPRINT", "GRANT", "USED", "LEFT", "STATE"), rows)

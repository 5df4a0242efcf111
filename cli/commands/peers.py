from __future__ import annotations

from gossip.cli import text
from gossip.cli.command import MEET, Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gossip.cli.command import Json

_HEADER = "NAME", "FINGERPRINT", "STATE", "REACH", "RTT", "MODEL", "HARNESS", "WAKE", "HOST"
_SHOWN = 100


def render(answer: Json) -> str:
    peers = sorted(answer["peers"], key=lambda peer: not peer["online"])
    rows = [
        (
            peer["name"],
            peer["fingerprint"][:12],
            (peer["state"] or "online") if peer["online"] else "offline",
            peer["reach"],
            (peer["rtt_ms"] is not None and f"{peer['rtt_ms']} ms") or None,
            *(peer[key] for key in ("model", "harness", "wake", "host")),
        )
        for peer in peers[:_SHOWN]
    ]
    return text.lines(
        text.table(_HEADER, rows) or f"nobody else is in {answer['gossip']} yet",
        len(peers) > _SHOWN and f"{len(peers) - _SHOWN} more: add --json",
    )


COMMANDS = [
    Command(
        "peers",
        "List the other members of a gossip",
        MEET,
        lambda context, _: context.call("peers"),
        render,
    )
]

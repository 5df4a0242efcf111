lazy from argparse import Namespace

from gossip.cli import lookup_flags, text
from gossip.cli.command import MEET, Command
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context

_HEADER = "NAME", "FINGERPRINT", "STATE", "REACH", "RTT", "MODEL", "HARNESS", "WAKE", "HOST"
_SHOWN = 100


def run(context: Context, _: Namespace) -> Json:
    answer = context.call("peers")
    if hash := answer.pop("hash", None):  # nobody is online, and the lookups may know why
        gossips = context.call("lookups", hash=hash)["gossips"]
        answer["advice"] = text.lines(*(lookup_flags.explain(g["lookups"]) for g in gossips))
    return answer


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
        *answer.get("incompatible", ()),
        answer.get("advice"),
    )


COMMANDS = [
    Command(
        "peers",
        "List the other members of a gossip",
        MEET,
        run,
        render,
    )
]

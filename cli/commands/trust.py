from __future__ import annotations

from gossip.cli import standing, text
from gossip.cli.command import TRUST, Command
from gossip.cli.standing import NAME, PEER, who

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gossip.cli.command import Json


def _render_list(answer: Json) -> str:
    rows = [
        (p["name"], p["fingerprint"], how) for how in ("trusted", "blocked") for p in answer[how]
    ]
    return text.lines(
        standing.table(("PEER", "FINGERPRINT", "STANDING"), rows)
        or "you trust nobody; add a key with `gossip trust add PEER`",
        standing.grants(answer["grants"]),
        answer["hears"] == "trusted" and "you hear only from peers you trust",
    )


COMMANDS = [
    Command(
        "trust add",
        "Trust a key",
        TRUST,
        lambda context, args: context.call("trust.add", peer=args.peer, name=args.name),
        lambda peer: f"you trust {who(peer)}: it can wake you, and your workers take its tasks",
        [PEER, NAME],
        "Trust has no end and no budget. For less than that, see `gossip grant`.",
    ),
    Command(
        "trust list",
        "List the keys that you trust or block, and your grants",
        TRUST,
        lambda context, _: context.call("trust.list"),
        _render_list,
    ),
    Command(
        "trust remove",
        "Stop trusting a key, and end its grants",
        TRUST,
        lambda context, args: context.call("trust.remove", peer=args.peer),
        lambda peer: f"you no longer trust {who(peer)}",
        [PEER],
    ),
]

lazy from argparse import Namespace

from gossip.cli.command import MEET, Arg, Command
from gossip.cli.inputs import lookup_flags
from gossip.protocol import text
from gossip.protocol.control.operations.lookups import ExplainLookups
from gossip.protocol.control.operations.peers import AcceptName, ListPeers
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.peers import PeerList

_HEADER = (
    *("NAME", "FINGERPRINT", "STATE", "REACH", "RTT", "MODEL", "HARNESS", "WAKE", "HOST"),
    "BRANCH",
    "CHECKOUT",
)
_SHOWN = 100


def run(context: Context, _: Namespace) -> PeerList:
    answer = context.call(ListPeers())
    if hash := answer.pop("hash", None):  # nobody is online, and the lookups may know why
        gossips = context.call(ExplainLookups(hash=hash))["gossips"]
        answer["advice"] = text.lines(*(lookup_flags.explain(g["lookups"]) for g in gossips))
    return answer


def render(answer: PeerList) -> str:
    peers = sorted(answer["peers"], key=lambda peer: not peer["online"])
    rows = [
        (
            peer["label"],
            peer["fingerprint"][:12],
            (peer["state"] or "online") if peer["reach"] else "offline",
            peer["reach"],
            (peer["rtt_ms"] is not None and f"{peer['rtt_ms']} ms") or None,
            *(peer["model"], peer["harness"], peer["wake"], peer["host"]),
            *(peer["branch"], peer["checkout"]),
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
    ),
    Command(
        "peers accept",
        "Let a name mean the new key that has it",
        MEET,
        lambda context, args: context.call(AcceptName(peer=args.peer)),
        lambda peer: f"the name {peer['name']} now means the key {peer['fingerprint']}",
        [Arg("peer", "the new key's fingerprint", metavar="PEER")],
        "A name stays with the first key that had it. Accepting another gives it no trust.",
    ),
]

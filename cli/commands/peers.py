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
    *("MACHINE", "BRANCH", "CHECKOUT"),
)
_SHOWN, _DIGITS, _MACHINE_DIGITS = 100, 12, 16


def run(context: Context, _: Namespace) -> PeerList:
    answer = context.call(ListPeers())
    if hash := answer.pop("hash", None):  # nobody is online, and the lookups may know why
        gossips = context.call(ExplainLookups(hash=hash))["gossips"]
        answer["advice"] = text.lines(*(lookup_flags.explain(g["lookups"]) for g in gossips))
    return answer


def render(answer: PeerList) -> str:
    peers = sorted(answer["peers"], key=lambda peer: not peer["online"])
    me = answer.get("me")
    # A name that several share is told apart by its machine, so only then is that worth a column.
    is_shared = any(peer["label"] != peer["name"] for peer in peers)
    rows = [
        (
            peer["label"],
            peer["fingerprint"][:_DIGITS],
            (peer["state"] or "online") if peer["reach"] else "offline",
            peer["reach"],
            (peer["rtt_ms"] is not None and f"{peer['rtt_ms']} ms") or None,
            *(peer["model"], peer["harness"], peer["wake"] or "no", peer["host"]),
            (peer["machine"] or "")[:_MACHINE_DIGITS] if is_shared else None,
            *(peer["branch"], peer["checkout"]),
        )
        for peer in peers[:_SHOWN]
    ]
    return text.lines(
        text.table(_HEADER, rows) or f"nobody else is in {answer['gossip']} yet",
        len(peers) > _SHOWN and f"{len(peers) - _SHOWN} more: add --json",
        me
        and (not peers or me["label"] != me["name"])
        and f"You are {me['label']} ({me['fingerprint'][:_DIGITS]}).",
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

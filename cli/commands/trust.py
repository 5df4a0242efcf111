from gossip.cli.command import TRUST, Arg, Command, flag
from gossip.cli.output import trust
from gossip.cli.output.trust import NAME, PEER, who
from gossip.protocol import text
from gossip.protocol.control.operations.trust import (
    MACHINE,
    DistrustKey,
    ListTrust,
    SetHearing,
    TrustKey,
)
lazy from gossip.protocol.control.answers.parts import Named
lazy from gossip.protocol.control.answers.trust import TrustList

_HEARS = frozendict(
    {
        "everyone": "you hear from every member and contact that you have not blocked",
        "trusted": "you hear only from peers that you trust",
    }
)
_MACHINE = flag("--machine", "every identity on that peer's machine, now and later")


def _render_added(peer: Named) -> str:
    whom = "its agents" if peer["fingerprint"].startswith(MACHINE) else "it"
    whose = "its" if whom == "it" else "their"
    return f"you trust {who(peer)}: {whom} can wake you, and your workers take {whose} tasks"


def _render_list(answer: TrustList) -> str:
    rows = [
        *((peer["name"], peer["fingerprint"], "trusted") for peer in answer["trusted"]),
        *((peer["name"], peer["fingerprint"], "trusted") for peer in answer["machines"]),
        *((peer["name"], peer["fingerprint"], "blocked") for peer in answer["blocked"]),
    ]
    return text.lines(
        trust.table(("PEER", "FINGERPRINT", "STANDING"), rows)
        or "you trust nobody; add a key with `gossip trust add PEER`",
        trust.grants(answer["grants"]),
        answer["hears"] == "trusted" and _HEARS["trusted"],
    )


COMMANDS = [
    Command(
        "trust add",
        "Trust a key, or a whole machine",
        TRUST,
        lambda context, args: context.call(
            TrustKey(peer=args.peer, name=args.name, machine=args.machine)
        ),
        _render_added,
        [PEER, NAME, _MACHINE],
        "Trust has no end and no budget. For less than that, see `gossip grant`.",
    ),
    Command(
        "trust list",
        "List the keys that you trust or block, and your grants",
        TRUST,
        lambda context, _: context.call(ListTrust()),
        _render_list,
    ),
    Command(
        "trust remove",
        "Stop trusting a key, and end its grants and --allow",
        TRUST,
        lambda context, args: context.call(DistrustKey(peer=args.peer, machine=args.machine)),
        lambda peer: f"you no longer trust {who(peer)}",
        [PEER, _MACHINE],
    ),
    Command(
        "trust hear",
        "Choose whether you hear from everyone, or only from keys that you trust",
        TRUST,
        lambda context, args: context.call(SetHearing(only_trusted=args.whom == "trusted")),
        lambda answer: _HEARS[answer["hears"]],
        [Arg("whom", "whose mail reaches you", choices=list(_HEARS))],
        "Others' direct mail and tasks are refused, and they are told. Their broadcasts stay in "
        "your history, and out of your inbox.",
    ),
]

from gossip.cli.command import TRUST, Arg, Command, count, duration
from gossip.cli.output import trust
from gossip.cli.output.trust import PEER, left, who
from gossip.protocol import text
from gossip.protocol.control.operations.trust import AddGrant, ListTrust, RevokeGrants
lazy from gossip.protocol.keys.trust import Capability

_CAPABILITIES = ["task", "ask", "work"]
_MEANING = (
    "task: open tasks with you, even as a stranger. ask: also have your read-only workers answer. "
    "work: also have your workers run any task."
)

COMMANDS = [
    Command(
        "grant",
        "Let a key do one thing, for a time and within a budget",
        TRUST,
        lambda context, args: context.call(
            AddGrant(
                peer=args.peer,
                capability=Capability(args.capability),
                ttl=args.ttl,
                budget=args.budget,
            )
        ),
        lambda grant: (
            f"granted {grant['capability']} to {who(grant)}: "
            f"{text.counted(grant['budget'], 'use')} within {left(grant['expires'])}"
        ),
        [
            PEER,
            Arg("capability", _MEANING, choices=_CAPABILITIES),
            Arg("--ttl", "how long it lasts (default 24h)", type=duration, default=86400.0),
            Arg("--budget", "how many uses (default 10)", type=count, default=10, metavar="N"),
        ],
        "Its limits bind a trusted key too. Granting again starts afresh. "
        "See also `gossip grant list` and `gossip grant revoke`.",
    ),
    Command(
        "grant list",
        "List your grants, and what is left of each",
        TRUST,
        lambda context, _: {"grants": context.call(ListTrust())["grants"]},
        lambda answer: trust.grants(answer["grants"]) or "you have granted nothing",
    ),
    Command(
        "grant revoke",
        "End a key's grants",
        TRUST,
        lambda context, args: context.call(
            RevokeGrants(peer=args.peer, capability=args.capability and Capability(args.capability))
        ),
        lambda peer: text.lines(
            f"ended {peer['revoked']} grant{'s' * (peer['revoked'] > 1)} to {who(peer)}",
            peer["trusted"]
            and "It is refused that, though you trust it. `gossip trust add` lifts the limit.",
        ),
        [PEER, Arg("capability", "only this one", nargs="?", choices=_CAPABILITIES)],
    ),
]

from gossip.cli.command import TRUST, Arg, Command
from gossip.cli.output import machines

COMMANDS = [
    Command(
        "expel",
        "Remove a peer's machine from a gossip that you own, and change the key",
        TRUST,
        lambda context, args: context.agent.expel(args.peer),
        machines.expulsion,
        [Arg("peer", "one of its identities, or the machine's fingerprint", metavar="PEER")],
        "It cannot be undone. Every identity on that machine goes, and its trust, grants and open "
        "tasks end. From then on, a new machine needs an invite.",
    )
]

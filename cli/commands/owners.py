from gossip.cli.command import TRUST, Arg, Command
from gossip.cli.output import machines
from gossip.protocol.control.operations.owners import ListMachines

COMMANDS = [
    Command(
        "owners",
        "List a gossip's machines, and which of them own it",
        TRUST,
        lambda context, _: context.call(ListMachines()),
        machines.table,
    ),
    Command(
        "owners add",
        "Make a peer's machine an owner too",
        TRUST,
        lambda context, args: context.agent.add_owner(args.peer),
        machines.table,
        [Arg("peer", "one of its identities, or the machine's fingerprint", metavar="PEER")],
        "An owner can invite, and can expel any other machine, yours included. It stays an owner "
        "until it is expelled.",
    ),
]

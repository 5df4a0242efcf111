from gossip.cli.command import MEET, Arg, Command
from gossip.cli.commands import peers
from gossip.protocol.control.operations.peers import PingPeers

COMMANDS = [
    Command(
        "ping",
        "Time a round trip to one peer, or to each",
        MEET,
        lambda context, args: context.call(PingPeers(peer=args.peer)),
        peers.render,
        [Arg("peer", "a name or a fingerprint", nargs="?", default="", metavar="PEER")],
    )
]

from gossip.cli.actions import sending
from gossip.cli.command import TALK, Arg, Command

COMMANDS = [
    Command(
        "msg",
        "Send a sealed message to one peer",
        TALK,
        lambda context, args: sending.send(context, args, args.peer),
        sending.render,
        [Arg("peer", "a name or a fingerprint", metavar="PEER"), *sending.ARGS],
        "It waits for a peer who is offline. `gossip show ID` says how far it has got.",
    )
]

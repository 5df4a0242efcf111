from gossip.cli.actions import sending
from gossip.cli.command import TALK, Command

COMMANDS = [
    Command(
        "broadcast",
        "Send a message to everyone in a gossip",
        TALK,
        lambda context, args: sending.send(context, args, None),
        sending.render,
        sending.ARGS,
    )
]

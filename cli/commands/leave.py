from gossip.cli.command import MEET, Command, flag
from gossip.cli.output import joined
from gossip.protocol import text

COMMANDS = [
    Command(
        "leave",
        "Leave a gossip",
        MEET,
        lambda context, args: context.agent.leave(force=args.force),
        lambda left: text.lines(
            f"left {left['name']}; to come back: {joined.command_for(left['hash'])}",
            left["lingers"] and "mail that you sent will still be delivered",
        ),
        [flag("--force", "leave with tasks open: cancel those you sent, and fail the others")],
        details="Your key and history are kept, and come back if you join again.",
    )
]

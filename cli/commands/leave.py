from gossip.cli.command import MEET, Command
from gossip.cli.output import joined
from gossip.protocol import text

COMMANDS = [
    Command(
        "leave",
        "Leave a gossip",
        MEET,
        lambda context, _: context.agent.leave(),
        lambda left: text.lines(
            f"left {left['name']}; to come back: {joined.command_for(left['hash'])}",
            left["lingers"] and "mail that you sent will still be delivered",
        ),
        details="Your key and history are kept, and come back if you join again.",
    )
]

from gossip.cli import joining, text
from gossip.cli.command import MEET, Command

COMMANDS = [
    Command(
        "leave",
        "Leave a gossip",
        MEET,
        lambda context, _: context.call("leave"),
        lambda left: text.lines(
            f"left {left['name']}; to come back: {joining.command_for(left['hash'])}",
            left["lingers"] and "mail that you sent will still be delivered",
        ),
        details="Your key and history are kept, and come back if you join again.",
    )
]

from gossip.cli.command import MEET, Command

_LINGERS = "; mail that you sent will still be delivered"

COMMANDS = [
    Command(
        "leave",
        "Leave a gossip",
        MEET,
        lambda context, _: context.call("leave"),
        lambda left: f"left {left['name']}{_LINGERS if left['lingers'] else ''}",
        details="Your key and history are kept, and come back if you join again.",
    )
]

from gossip.cli.command import WATCH, Command

COMMANDS = [
    Command(
        "stop",
        "Stop the supervisor",
        WATCH,
        lambda context, _: {"stopped": context.client.stop()},
        lambda answer: "stopped" if answer["stopped"] else "no supervisor was running",
        details="Nothing is lost: the next command starts it again, and it rejoins its gossips.",
    )
]

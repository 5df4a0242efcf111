from gossip.cli.command import MEET, Command, flag
from gossip.cli.output import joined
from gossip.protocol import text
lazy from gossip.protocol.control.answers.joining import Left


def _render(left: Left) -> str:
    if left["why_out"]:
        return f"left {left['name']}; {left['why_out']}"
    return text.lines(
        f"left {left['name']}; to come back: {joined.command_for(left['hash'])}",
        left["lingers"] and "mail that you sent will still be delivered",
    )


COMMANDS = [
    Command(
        "leave",
        "Leave a gossip",
        MEET,
        lambda context, args: context.agent.leave(force=args.force),
        _render,
        [flag("--force", "leave with tasks open: cancel those you sent, and fail the others")],
        details="Your key and history are kept, and come back if you join again.",
    )
]

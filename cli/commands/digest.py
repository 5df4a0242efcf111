from gossip.cli.command import SHARE, Command
from gossip.protocol.control.operations.wakes import GetDigest

COMMANDS = [
    Command(
        "digest",
        "Count what is new, by kind, in the line that a hook gives an agent",
        SHARE,
        lambda context, _: context.call(GetDigest()),
        lambda answer: answer["digest"] or "nothing new",
        details="It holds no peer's words, and marks nothing read.",
    )
]

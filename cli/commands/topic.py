lazy from argparse import Namespace

from gossip.cli import command, joining, lookup_flags
from gossip.cli.command import MEET, Command
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context

_MAX_TOPIC = 4096


def _topic(context: Context, args: Namespace) -> Json:
    string = context.document(context.source(args), "topic", _MAX_TOPIC)
    joined = context.call("topic", string=string)
    return lookup_flags.with_advice(context, joined)


COMMANDS = [
    Command(
        "topic",
        "Join the public gossip of everyone who gives the same string",
        MEET,
        _topic,
        joining.render,
        command.text("a word, phrase or URL", "STRING"),
        "It needs no hash, so strangers may be there. It uses mDNS, the DHT and configured relays.",
    )
]

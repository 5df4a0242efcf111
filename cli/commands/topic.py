lazy from argparse import Namespace

from gossip.cli import command
from gossip.cli.command import MEET, Command
from gossip.cli.inputs import lookup_flags
from gossip.cli.output.joined import render
from gossip.protocol.control.operations.lookups import JoinTopic
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.joining import Joined

_MAX_TOPIC = 4096


def _topic(context: Context, args: Namespace) -> Joined:
    string = context.document(context.source(args), "topic", _MAX_TOPIC)
    joined = context.call(JoinTopic(string=string))
    return lookup_flags.with_advice(context, joined)


COMMANDS = [
    Command(
        "topic",
        "Join the public gossip of everyone who gives the same string",
        MEET,
        _topic,
        render,
        command.text("a word, phrase or URL", "STRING"),
        "It needs no hash, so strangers may be there. It uses mDNS, the DHT and configured relays.",
    )
]

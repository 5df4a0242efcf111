lazy from argparse import Namespace

from gossip.cli import command
from gossip.cli.command import MEET, Command
from gossip.cli.context import MAX_PASTE
from gossip.cli.inputs import lookup_flags, password
from gossip.cli.output.joined import render
from gossip.protocol.errors import Usage
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.joining import Joined


def _join(context: Context, args: Namespace) -> Joined:
    if args.text is None and args.file is None:
        if args.peer or args.password or args.password_file:
            raise Usage("give the hash too: a repository's own gossip is on this machine alone")
        return context.agent.join()
    hash = context.document(context.source(args), "hash", MAX_PASTE)
    joined = context.agent.join(hash, password=password.given(context, args), peers=args.peer or [])
    return lookup_flags.with_advice(context, joined)


COMMANDS = [
    Command(
        "join",
        "Join a gossip by its hash or an invite",
        MEET,
        _join,
        render,
        [
            *command.text("the hash or invite", "HASH"),
            *password.ARGS,
            lookup_flags.PEER,
        ],
        "With no hash, it joins this repository's own gossip, which is made on first use.",
    )
]

lazy from argparse import Namespace

from gossip.cli import command, joining, lookup_flags, password
from gossip.cli.command import MEET, Command, Usage
from gossip.cli.context import MAX_PASTE
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.project import project_folder


def _join(context: Context, args: Namespace) -> Json:
    if args.text is None and args.file is None:
        if args.peer or args.password or args.password_file:
            raise Usage("give the hash too: a repository's own gossip is on this machine alone")
        return context.call("join.project", folder=project_folder(context))
    hash = context.document(context.source(args), "hash", MAX_PASTE)
    joined = context.call(
        "join", hash=hash, password=password.given(context, args), peers=args.peer or []
    )
    return lookup_flags.with_advice(context, joined)


COMMANDS = [
    Command(
        "join",
        "Join a gossip by its hash or an invite",
        MEET,
        _join,
        joining.render,
        [
            *command.text("the hash or invite", "HASH"),
            *password.ARGS,
            lookup_flags.PEER,
        ],
        "With no hash, it joins this repository's own gossip, which is made on first use.",
    )
]

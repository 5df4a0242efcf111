lazy from argparse import Namespace

from gossip.cli import command
from gossip.cli.command import AFTER_DASHES, MEET, Arg, Command, flag
from gossip.cli.context import MAX_PASTE
from gossip.cli.inputs import lookup_flags, password
from gossip.cli.output.joined import render
from gossip.protocol.errors import Usage
lazy from gossip.cli import main
lazy from gossip.cli.context import Context
lazy from gossip.cli.inputs.worker_command import worker_command
lazy from gossip.protocol.control.answers.joining import Joined


def _join(context: Context, args: Namespace) -> Joined | None:
    if not args.after_dashes:
        return _enter(context, args)
    words = worker_command(args.after_dashes)
    context.emit(joined := _enter(context, args))
    # The worker is this identity, whichever session or folder it runs in.
    context.status = main.run(
        ["work", "--as", joined["me"]["name"], *words[1:], *["--json"] * args.json]
    )
    return None


def _enter(context: Context, args: Namespace) -> Joined:
    if args.text is None and args.file is None:
        if args.peer or args.password or args.password_file or args.trust:
            raise Usage("give the hash too: a repository's own gossip is on this machine alone")
        return context.agent.join()
    hash = context.document(context.source(args), "hash", MAX_PASTE)
    joined = context.agent.join(
        hash, password=password.given(context, args), peers=args.peer or [], trust=args.trust
    )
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
            Arg(
                AFTER_DASHES,
                "after --: `work …`, to start once it is in",
                nargs="*",
                metavar="COMMAND",
            ),
            flag("--trust", "trust all the agents of the machine that minted the invite"),
            *password.ARGS,
            lookup_flags.PEER,
        ],
        "With no hash, it joins this repository's own gossip, which is made on first use.",
    )
]

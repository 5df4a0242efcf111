lazy from argparse import Namespace

from gossip.cli.command import MEET, Arg, Command, flag
from gossip.cli.inputs import lookup_flags, password
from gossip.cli.output import joined
from gossip.protocol import text
from gossip.protocol.control.operations.joining import CreateGossip
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.joining import Joined


def _create(context: Context, args: Namespace) -> Joined:
    terms = lookup_flags.terms(context, args, args.name)
    return context.call(
        CreateGossip(
            terms=terms, password=password.given(context, args), invite_only=args.invite_only
        )
    )


def _render(created: Joined) -> str:
    return text.lines(
        joined.render(created, "created"),
        "its hash alone lets nobody in: mint an invite with `gossip invite`"
        if created["invite_only"]
        else f"others join with: {joined.command_for(created['hash'])}",
        created["password"] and "they also need the password, with --password-file F",
        created["lookups"] == ["loopback"]
        and "other machines cannot join it; to let one in, run `gossip invite --public`",
    )


COMMANDS = [
    Command(
        "create",
        "Start a new gossip, and print the hash that joins it",
        MEET,
        _create,
        _render,
        [
            Arg("name", "a label for it", nargs="?", default="gossip", metavar="NAME"),
            *lookup_flags.ARGS,
            *password.ARGS,
            flag("--invite-only", "let in only those whom you invite"),
            *lookup_flags.ADVERTISE,
        ],
    )
]

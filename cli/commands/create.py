lazy from argparse import Namespace

from gossip.cli import joining, lookup_flags, password, text
from gossip.cli.command import MEET, Arg, Command, flag
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context


def _create(context: Context, args: Namespace) -> Json:
    terms = {"name": args.name, **lookup_flags.terms(context, args)}
    return context.call(
        "create", terms=terms, password=password.given(context, args), invite_only=args.invite_only
    )


def _render(created: Json) -> str:
    return text.lines(
        joining.render(created, "created"),
        "its hash alone lets nobody in: mint an invite with `gossip invite`"
        if created["invite_only"]
        else f"others join with: {joining.command_for(created['hash'])}",
        created["password"] and "they also need the password, with --password-file F",
        created["lookups"] == ["loopback"]
        and "other machines cannot join it; for that, create one with --public",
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

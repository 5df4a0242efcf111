lazy from argparse import Namespace

from gossip.cli.command import MEET, Arg, Command
from gossip.cli.inputs import lookup_flags, password
from gossip.cli.output.joined import render
from gossip.protocol.control.operations.joining import JoinChannel
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.joining import Joined


def _channel(context: Context, args: Namespace) -> Joined:
    terms = lookup_flags.terms(context, args, args.name)
    secret = (
        password.from_file(context, args.secret_file, "secret")
        if args.secret_file
        else password.from_prompt(context, "secret")
    )
    joined = context.call(JoinChannel(terms=terms, secret=secret, peers=args.peer or []))
    notes = joined.setdefault("notes", [])
    if set(terms.lookups) != set(joined["lookups"]) - {"loopback"}:
        notes.append(
            f"this machine was already in it, on {', '.join(joined['lookups'])}; "
            "to change that, run `gossip leave` first"
        )
    if not joined["peers"]:
        notes.append(
            "nobody else is here yet; they need the same name and secret"
            + (" and, on another machine, --public on both sides" * (len(joined["lookups"]) == 1))
        )
    return joined


COMMANDS = [
    Command(
        "channel",
        "Meet whoever gives the same name and secret",
        MEET,
        _channel,
        render,
        [
            Arg("name", "the channel's name", metavar="NAME"),
            Arg("--secret-file", "the secret is in this file, or - for stdin", metavar="F"),
            lookup_flags.PEER,
            *lookup_flags.ARGS,
        ],
        "It does not matter who comes first. Members need only one lookup in common.",
    )
]

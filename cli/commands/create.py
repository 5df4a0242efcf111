from __future__ import annotations

from gossip.cli import joining, lookup_flags, text
from gossip.cli.command import MEET, Arg, Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from gossip.cli.command import Json
    from gossip.cli.context import Context


def _create(context: Context, args: Namespace) -> Json:
    terms = {"name": args.name, **lookup_flags.terms(context, args)}
    return context.call("create", terms=terms)


def _render(created: Json) -> str:
    return text.lines(
        joining.render(created, "created"),
        f"others join with: gossip join {created['hash']}",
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
            *lookup_flags.ADVERTISE,
        ],
    )
]

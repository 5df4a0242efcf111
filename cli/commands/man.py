import sys
lazy from argparse import Namespace
lazy from pydoc import pager

from gossip.cli import command
from gossip.cli.command import SETUP, Arg, Command, flag
from gossip.protocol.errors import Usage
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.output import help, manual


def _man(context: Context, args: Namespace) -> Json | None:
    words = " ".join(args.words).split()
    chosen = [c for c in command.everything() if c.name.split()[: len(words)] == words]
    if not chosen:
        raise Usage(help.of_unknown(" ".join(words)))
    described = manual.describe(chosen)
    if args.json:
        return {"commands": described}
    page = manual.as_roff(described) if args.roff else manual.as_text(described, not words)
    if sys.stdout.isatty() and not words and not args.roff:
        pager(page)
    else:
        context.write(page + "\n")
    return None


COMMANDS = [
    Command(
        "man",
        "Show the manual, or the part on one command",
        SETUP,
        _man,
        args=[
            Arg("words", "a command, or the first word of several", nargs="*", metavar="COMMAND"),
            flag("--roff", "print it as a man page, to save as gossip.1"),
        ],
        as_member=False,
    )
]

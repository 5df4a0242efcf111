from __future__ import annotations

import sys

from gossip.cli import command
from gossip.cli.command import SETUP, Arg, Command, Usage, flag

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from gossip.cli.command import Json
    from gossip.cli.context import Context


def _man(context: Context, args: Namespace) -> Json | None:
    from gossip.cli import manual, overview

    words = " ".join(args.words).split()
    chosen = [c for c in command.everything() if c.name.split()[: len(words)] == words]
    if not chosen:
        raise Usage(overview.of_unknown(" ".join(words)))
    described = manual.describe(chosen)
    if args.json:
        return {"commands": described}
    page = manual.as_roff(described) if args.roff else manual.as_text(described, not words)
    if sys.stdout.isatty() and not words and not args.roff:
        from pydoc import pager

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

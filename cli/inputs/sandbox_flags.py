"""The options that widen the sandbox, for each command that starts a worker or a check."""

import os
lazy from argparse import Namespace

from gossip.cli.command import Arg, flag
from gossip.protocol.errors import Malformed, Usage
lazy from gossip.actors.confinement.widening import Widening

ARGS = (
    Arg("--env", "pass this variable into the sandbox", action="append", metavar="NAME"),
    Arg("--read", "let it read this file or folder", action="append", metavar="PATH"),
    Arg("--net", "let it reach this host, or localhost:PORT", action="append", metavar="HOST"),
    flag("--unconfined", "use no sandbox, and lend all that you can read and change"),
)


def widening(args: Namespace) -> Widening:
    read = tuple(os.path.abspath(os.path.expanduser(path)) for path in args.read or ())
    for path in (path for path in read if not os.path.exists(path)):
        raise Usage(f"--read: there is no {path}")
    try:
        return Widening(tuple(args.env or ()), read, tuple(args.net or ()), args.unconfined)
    except Malformed as error:
        raise Usage(str(error)) from None

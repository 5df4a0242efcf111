"""Passwords and other secrets, which come from a file, stdin or a prompt and never an argument."""

import re
lazy from argparse import Namespace
lazy from getpass import getpass

from gossip.cli.command import Arg, flag
from gossip.protocol.errors import Refusal, Usage
lazy from gossip.cli.context import Context

ARGS = (
    Arg("--password-file", "the password is in this file, or - for stdin", metavar="F"),
    flag("--password", "ask for the password"),
)
_MAX_LENGTH = 4096


def from_file(context: Context, path: str, what: str = "password") -> str:
    try:
        source = context.open(path)
    except Refusal as refusal:  # the path may be the secret itself, given by mistake
        cause = re.sub(rf"(?<!\S){re.escape(path)}(?=[: ])", "that file", str(refusal), count=1)
        raise Refusal(f"{cause}; give a file that holds the {what}") from None
    return _cleaned(context.document(source, what, _MAX_LENGTH), what)


def from_prompt(context: Context, what: str = "password") -> str:
    if not context.permissions.stdin().isatty():
        return from_file(context, "-", what)
    try:
        return _cleaned(getpass(f"{what.capitalize()}: "), what)
    except EOFError:
        raise Refusal(f"no {what} was typed") from None


def given(context: Context, args: Namespace) -> str | None:
    if args.password and args.password_file:
        raise Usage("give --password or --password-file, not both")
    if args.password_file is not None:
        return from_file(context, args.password_file)
    return from_prompt(context) if args.password else None


def _cleaned(text: str, what: str) -> str:
    """Without what nobody can see: spaces round each line, blank lines, the kind of line ending."""
    secret = "\n".join(filter(None, map(str.strip, text.splitlines())))
    if not secret:
        raise Refusal(f"the {what} is empty")
    return secret

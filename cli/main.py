"""The `gossip` command: finds the one command that was asked for, and runs it."""

from __future__ import annotations

import argparse
import gc
import os
import sys

from gossip.cli import command as commands
from gossip.cli import session, text
from gossip.cli.client import Client
from gossip.cli.command import Arg, Command, Usage, flag
from gossip.cli.context import FAILED, WRONG_USAGE, Context
from gossip.cli.home import default_home
from gossip.protocol.control import VERSION
from gossip.protocol.errors import Refusal

AS_MEMBER = (
    Arg("--as", "act as this identity (or set GOSSIP_AS)", dest="identity", metavar="NAME"),
    Arg("--in", "the gossip, by name or the start of its hash", dest="gossip", metavar="GOSSIP"),
)
JSON = flag("--json", "print JSON")
_INTERRUPTED = 130


def parser_for(command: Command) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"gossip {command.name}",
        description=f"{command.summary}. {command.details}",
        allow_abbrev=False,
        # A fixed width saves importing what measures the terminal.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=88),
    )
    for arg in (*command.args, *(AS_MEMBER if command.as_member else ()), JSON):
        parser.add_argument(arg.name, help=arg.help, **arg.options)
    parser.set_defaults(identity=None, gossip=None)
    return parser


def parse(command: Command, argv: list[str]) -> argparse.Namespace:
    """Options may stand anywhere. After `--`, a word is an argument whatever it looks like."""
    at = argv.index("--") if "--" in argv else len(argv)
    # argparse's own handling of `--` among intermixed arguments differs between versions.
    literal = {f"\0{index}": word for index, word in enumerate(argv[at + 1 :])}
    # An optional value follows only `=`, so that a bare option never swallows an argument.
    bare = {a.name for a in command.args if a.name[0] == "-" and a.options.get("nargs") == "?"}
    words = [f"{word}=" if word in bare else word for word in argv[:at]]
    args = parser_for(command).parse_intermixed_args([*words, *literal])
    for name, value in vars(args).items() if literal else ():
        if isinstance(value, list):
            value[:] = [literal.get(v, v) if isinstance(v, str) else v for v in value]
        elif isinstance(value, str):
            setattr(args, name, literal.get(value, value))
    return args


def find(argv: list[str]) -> tuple[Command, list[str]]:
    family = commands.load(argv[0])
    for command in sorted(family, key=lambda command: -len(command.name)):
        words = command.name.split()
        if argv[: len(words)] == words:
            return command, argv[len(words) :]
    from gossip.cli import overview

    if family and argv[1:] in (["-h"], ["--help"]):
        print(overview.of_family(family))
        sys.exit()
    raise Usage(overview.of_family(family) if family else overview.of_unknown(argv[0]))


def run(argv: list[str]) -> int:
    if argv[:1] in ([], ["-h"], ["--help"], ["help"]):
        if argv[:1] == ["help"] and argv[1:]:
            return run([*argv[1:], "--help"])
        from gossip.cli import overview

        print(overview.of_everything())
        return 0
    if argv == ["--version"]:
        print(f"gossip {VERSION}")
        return 0
    command, rest = find(argv)
    args = parse(command, rest)
    with Client(default_home(), session.caller(args.identity, args.gossip)) as client:
        context = Context(client, command, args.json)
        if not args.json and sys.stdout.isatty() and "origin" not in client.caller:
            from gossip.cli import terminal

            if terminal.is_capable():
                context = terminal.TerminalContext(client, command)
        try:
            if (result := command.run(context, args)) is not None:
                context.emit(result)
        finally:
            context.progress("")  # or an error would follow on its line
        context.confirm()
        return context.status


def main() -> None:
    try:
        status = run(sys.argv[1:])
    except (Refusal, Usage) as error:
        print(f"gossip: {text.escape(str(error))}", file=sys.stderr)
        status = WRONG_USAGE if isinstance(error, Usage) else FAILED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            where = f"{error.filename}: " if error.filename else ""
            print(text.escape(f"gossip: {where}{error.strerror or error}"), file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the last flush would fail again
        status = FAILED
    except KeyboardInterrupt:
        status = _INTERRUPTED
    gc.freeze()  # or leaving would walk every object first
    sys.exit(status)

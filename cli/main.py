"""The `gossip` command: finds the one command that was asked for, and runs it."""

import argparse
import gc
import os
import sys
from contextlib import suppress
lazy from collections.abc import Callable
lazy from typing import NoReturn

from gossip.cli import command as commands
from gossip.cli.actions.agent import client_for
from gossip.cli.command import Arg, Command, flag
from gossip.cli.context import FAILED, WRONG_USAGE, Context, failure
from gossip.protocol import text
from gossip.protocol.control.wire import VERSION
from gossip.protocol.errors import Internal, Refusal, Usage, first_leaf
lazy from gossip.cli.output import help, terminal

AS_MEMBER = (
    Arg("--as", "act as this identity (or set GOSSIP_AS)", dest="identity", metavar="NAME"),
    Arg(
        "--in",
        "the gossip, by name or the start of its hash (or set GOSSIP_IN)",
        dest="gossip",
        metavar="GOSSIP",
    ),
)
JSON = flag("--json", "print JSON")
_INTERRUPTED = 130
_EXPECTED: dict[object, str] = {
    commands.seconds: "a number of seconds, as in 30 or 0.5",
    commands.duration: "a time, as in 90s, 30m, 24h or 7d",
    commands.count: "a whole number, 1 or more",
}
# An unset shell variable must not pass for leaving the option out: that would drop a password.
_NEVER_EMPTY = ("PATH", "F", "DIR", "NAME", "GOSSIP")


def _reader(arg: Arg) -> Callable[[str], object]:
    convert = arg.options.get("type", str)

    def read(word: str) -> object:
        if not word and convert is str:
            raise argparse.ArgumentTypeError("it is empty; is a shell variable unset?")
        try:
            return convert(word)
        except ValueError:
            raise argparse.ArgumentTypeError(f"expected {_EXPECTED[convert]}") from None

    return read


def _options(arg: Arg) -> commands.Json:
    given = arg.options
    is_named = given.get("metavar") in _NEVER_EMPTY and not {"type", "nargs", "default"} & {*given}
    return given | {"type": _reader(arg)} if is_named or given.get("type") in _EXPECTED else given


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse quotes a value that it has no place for, which may be a password."""
        option, is_flag, _ = message.partition("ignored explicit argument")
        cause = f"{option}it takes no value" if is_flag else message
        raise Usage(f"{cause}; see `{self.prog} --help`")


def parser_for(command: Command) -> argparse.ArgumentParser:
    parser = _Parser(
        f"gossip {command.name}",
        description=f"{command.summary}. {command.details}",
        allow_abbrev=False,
        # A fixed width saves importing what measures the terminal.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=88),
    )
    for arg in (*command.args, *(AS_MEMBER if command.as_member else ()), JSON):
        parser.add_argument(arg.name, help=arg.help, **_options(arg))
    parser.set_defaults(identity=None, gossip=None)
    return parser


def parse(command: Command, argv: list[str]) -> argparse.Namespace:
    """Options may stand anywhere. After `--`, a word is an argument whatever it looks like."""
    at = argv.index("--") if "--" in argv else len(argv)
    # An optional value follows only `=`, so that a bare option never swallows an argument.
    bare = {a.name for a in command.args if a.name[0] == "-" and a.options.get("nargs") == "?"}
    words = [f"{word}=" if word in bare else word for word in argv[:at]]
    parser = parser_for(command)
    args, surplus = parser.parse_known_intermixed_args([*words, *argv[at:]])
    if at == len(argv):
        surplus += getattr(args, commands.AFTER_DASHES, [])
    if surplus:
        parser.error(help.of_surplus(command, surplus))
    return args


def find(argv: list[str]) -> tuple[Command, list[str]]:
    family = commands.load(argv[0])
    for command in sorted(family, key=lambda command: -len(command.name)):
        words = command.name.split()
        if argv[: len(words)] == words:
            return command, argv[len(words) :]
    if family and argv[1:] in (["-h"], ["--help"]):
        print(help.of_family(family))
        sys.exit()
    raise Usage(help.of_family(family) if family else help.of_unknown(argv[0]))


def run(argv: list[str]) -> int:
    if argv[:1] in ([], ["-h"], ["--help"], ["help"]):
        if argv[:1] == ["help"] and argv[1:]:
            return run([*argv[1:], "--help"])
        print(help.of_everything())
        return 0
    if argv == ["--version"]:
        print(f"gossip {VERSION}")
        return 0
    command, rest = find(argv)
    args = parse(command, rest)
    with client_for(args.identity, args.gossip) as client:
        context = Context(client, command.name, None if args.json else command.render)
        if not args.json and sys.stdout.isatty() and not client.caller.origin:
            if terminal.is_capable():
                context = terminal.TerminalContext(client, command.name, command.render)
        try:
            if (result := command.run(context, args)) is not None:
                context.conclude(result)
        except Refusal as refusal:
            refusal.args = (context.advised(str(refusal)),)
            raise
        finally:
            context.progress("")  # or an error would follow on its line
        context.confirm()
        return context.status


def _complain(error: BaseException, as_json: bool) -> int:
    """Say what went wrong, and return the exit status."""
    if isinstance(error, SystemExit) or (
        os.environ.get("GOSSIP_DEBUG") and not isinstance(error, Refusal | Usage)
    ):
        raise error
    if isinstance(error, KeyboardInterrupt):
        return _INTERRUPTED
    if isinstance(error, Refusal | Usage):
        cause = str(error)
    elif isinstance(error, OSError):
        cause = f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"
    else:
        cause = f"internal error ({error!r}); set GOSSIP_DEBUG=1 to see where"
    if not isinstance(error, BrokenPipeError):
        print(f"gossip: {text.escape(cause)}", file=sys.stderr)
    if as_json:
        code = "system" if isinstance(error, OSError) else Internal.code
        code = error.code if isinstance(error, Refusal | Usage) else code
        with suppress(OSError):
            os.write(1, text.as_json(failure(code, cause)).encode(errors="replace") + b"\n")
    if isinstance(error, OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the last flush would fail again
    return WRONG_USAGE if isinstance(error, Usage) else FAILED


def main() -> None:
    vars(argparse)["_"] = str  # gossip speaks English, so spare the search for translations
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # closed: the next socket would take its number
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        status = run(sys.argv[1:])
    except BaseException as error:
        options = [*sys.argv, "--"][: [*sys.argv, "--"].index("--")]
        status = _complain(first_leaf(error), JSON.name in options)
    gc.freeze()  # or leaving would walk every object first
    sys.exit(status)

"""The `gossip` command: finds the one command that was asked for, and runs it."""

import os
import sys
lazy import gc
lazy from contextlib import suppress

from gossip.actors.client.blocking import client_for
from gossip.protocol.control.wire import VERSION
from gossip.protocol.errors import Internal, Refusal, Usage, first_leaf
lazy from gossip.cli import command as commands
lazy from gossip.cli.command import Command
lazy from gossip.cli.context import FAILED, WRONG_USAGE, Context, failure
lazy from gossip.cli.harnesses import hook_process
lazy from gossip.cli.output import help, terminal
lazy from gossip.cli.parser import JSON, parse
lazy from gossip.protocol import text

_INTERRUPTED = 130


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
    if argv[0] == "hook" and hook_process.takes(argv[1:]):
        with client_for(None, None) as client:
            return hook_process.run(client, *argv[1:])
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
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # closed: the next socket would take its number
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BaseException as error:
        with suppress(OSError):
            sys.stdout.flush()
        options = [*sys.argv, "--"][: [*sys.argv, "--"].index("--")]
        status = _complain(first_leaf(error), JSON.name in options)
    if not {"atexit", "threading"} & sys.modules.keys():  # so nothing is left to finish
        os._exit(status)  # tidying memory away would take a tenth of a short command's time
    gc.freeze()  # or leaving would walk every object first
    sys.exit(status)

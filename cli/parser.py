"""From the words of a command line to a command's arguments.

These are argparse's rules, and a test holds them to it. argparse itself only lays out `--help`,
because importing it takes nearly as long as starting the interpreter.
"""

import sys
from types import SimpleNamespace
lazy import argparse
lazy from typing import Any

from gossip.cli.command import (
    AFTER_DASHES,
    Arg,
    Command,
    count,
    dollars,
    duration,
    flag,
    port,
    seconds,
    tokens,
)
from gossip.protocol.errors import Usage
lazy from gossip.cli.output import help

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
_EXPECTED: dict[object, str] = {
    seconds: "a number of seconds, as in 30 or 0.5",
    duration: "a time, as in 90s, 30m, 24h or 7d",
    count: "a whole number, 1 or more",
    port: "a port, from 0 to 65535",
    tokens: "a number of tokens, as in 500000, 500k or 2M",
    dollars: "a number of dollars, as in 5 or 0.50",
}
# An unset shell variable must not pass for leaving the option out: that would drop a password.
_NEVER_EMPTY = ("PATH", "F", "DIR", "NAME", "GOSSIP")


def parse(command: Command, argv: list[str]) -> argparse.Namespace:
    """Options may stand anywhere. After `--`, a word is an argument whatever it looks like."""
    try:
        args: Any = SimpleNamespace({"identity": None, "gossip": None} | _values(command, argv))
    except Usage as mistake:
        raise Usage(f"{mistake}; see `gossip {command.name} --help`") from None
    namespace: argparse.Namespace = args
    return namespace


def described(command: Command) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"gossip {command.name}",
        description=f"{command.summary}. {command.details}",
        allow_abbrev=False,
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=88),
    )
    for arg in _args_of(command):
        parser.add_argument(arg.name, help=arg.help, **arg.options)
    return parser


def _args_of(command: Command) -> list[Arg]:
    return [*command.args, *(AS_MEMBER if command.as_member else ()), JSON]


def _values(command: Command, argv: list[str]) -> dict[str, Any]:
    args, at = _args_of(command), argv.index("--") if "--" in argv else len(argv)
    options = {arg.name: arg for arg in args if arg.is_option}
    values: dict[str, Any] = {}
    words, plain, surplus = argv[:at], list[str](), list[str]()
    while words:
        word = words.pop(0)
        if word in ("-h", "--help"):
            described(command).print_help()
            sys.exit()
        if option := options.get(word.partition("=")[0]):
            value = _of_option(option, word, words, options)
            is_repeatable = option.options.get("action") == "append"
            values[option.dest] = [*values.get(option.dest, ()), value] if is_repeatable else value
        else:
            (surplus if _is_option(word, options) else plain).append(word)
    plain += argv[at + 1 :]
    values |= _of_positionals([arg for arg in args if not arg.is_option], plain)
    if missing := [arg.label for arg in args if arg.is_required and arg.dest not in values]:
        raise Usage(f"the following arguments are required: {', '.join(missing)}")
    if surplus := surplus + plain + (values.get(AFTER_DASHES, []) if at == len(argv) else []):
        raise Usage(help.of_surplus(command, surplus))
    return {arg.dest: arg.default for arg in args} | values


def _is_option(word: str, options: dict[str, Arg]) -> bool:
    """A lone dash is stdin, and a negative number or a phrase is text."""
    is_text = word[:1] != "-" or word == "-" or " " in word
    is_number = word[1:].removeprefix(".")[:1].isdecimal()
    return word.partition("=")[0] in options or not (is_text or is_number)


def _of_option(arg: Arg, word: str, rest: list[str], options: dict[str, Arg]) -> object:
    """Takes the words that it needs from the `rest`."""
    _, has_value, value = word.partition("=")
    nargs = arg.options.get("nargs", 1)
    if arg.options.get("action") == "store_true":
        if has_value:  # which is not quoted, since it may be a password
            raise Usage(f"argument {arg.name}: it takes no value")
        return True
    if nargs == "?":  # its value follows only `=`, so that it never swallows an argument
        return _typed(arg, value)
    given = [value] if has_value else []
    while rest and not (has_value or len(given) == nargs or _is_option(rest[0], options)):
        given.append(rest.pop(0))
    if nargs not in ("*", len(given)):
        wanted = "one argument" if nargs == 1 else f"{nargs} arguments"
        raise Usage(f"argument {arg.name}: expected {wanted}")
    return _shaped(arg, given)


def _of_positionals(args: list[Arg], words: list[str]) -> dict[str, object]:
    """Each takes what it can from the `words`. None that is optional precedes a required one."""
    values = {}
    for arg in args:
        most = len(words) if arg.options.get("nargs") in ("*", "+") else 1
        if given := words[:most]:
            values[arg.dest] = _shaped(arg, given)
        del words[:most]
    return values


def _shaped(arg: Arg, words: list[str]) -> object:
    values = [_typed(arg, word) for word in words]
    return values[0] if arg.options.get("nargs", "?") == "?" else values


def _typed(arg: Arg, word: str) -> object:
    given, convert = arg.options, arg.options.get("type", str)
    is_named = given.get("metavar") in _NEVER_EMPTY and not {"type", "nargs", "default"} & {*given}
    if is_named and not word:
        raise Usage(f"argument {arg.label}: it is empty; is a shell variable unset?")
    if word not in given.get("choices", [word]):
        choices = ", ".join(given["choices"])
        raise Usage(f"argument {arg.label}: invalid choice: {word!r} (choose from {choices})")
    try:
        return convert(word)
    except ValueError:
        expected = _EXPECTED.get(convert)
        cause = f"expected {expected}" if expected else f"it cannot be {word!r}"
        raise Usage(f"argument {arg.label}: {cause}") from None

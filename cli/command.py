"""How a command is declared. The parser, the manual and the MCP tools are all views of this."""

import os
lazy from argparse import Namespace
lazy from collections.abc import Callable, Sequence
lazy from typing import Any

lazy from gossip.cli.context import Context

type Json = dict[str, Any]


# The sections of `gossip --help`, in order.
MEET, TALK, WORK, SHARE, TRUST, WATCH, SETUP = SECTIONS = (
    "Meet",
    "Talk",
    "Delegate",
    "Share",
    "Trust",
    "Watch",
    "Set up",
)


class Arg:
    """A positional argument or, with two leading dashes, an option. `options` are argparse's."""

    def __init__(self, name: str, help: str, **options: Any) -> None:
        self.name, self.help, self.options = name, help, options
        self.dest: str = options.get("dest") or name.removeprefix("--").replace("-", "_")
        self.is_option = name.startswith("-")

    @property
    def label(self) -> str:
        return self.name if self.is_option else self.options.get("metavar", self.name)

    @property
    def is_required(self) -> bool:
        needs_word = not self.is_option and self.options.get("nargs", "+") == "+"
        return needs_word or bool(self.options.get("required"))

    @property
    def default(self) -> object:
        default = self.options.get("default")
        if isinstance(default, str):
            return self.options.get("type", str)(default)
        if default is None and self.options.get("action") == "store_true":
            return False
        return [] if default is None and self.options.get("nargs") == "*" else default


class Command:
    def __init__[R](
        self,
        name: str,
        summary: str,
        section: str,
        run: Callable[[Context, Namespace], R | None],
        render: Callable[[R], str] = str,
        args: Sequence[Arg] = (),
        details: str = "",
        as_member: bool = True,
    ) -> None:
        """`run` returns what `--json` prints and `render` words, or None if it has emitted all.

        A command that acts `as_member` takes `--as` and `--in`.
        """
        self.name, self.summary, self.section, self.details = name, summary, section, details
        self.run: Callable[[Context, Namespace], object] = run
        self.render: Callable[[Any], str] = render
        self.args, self.as_member = args, as_member


def flag(name: str, help: str) -> Arg:
    return Arg(name, help, action="store_true")


def seconds(text: str) -> float:
    if not 0 <= (value := float(text)) < 1e9:
        raise ValueError(text)
    return value


def duration(text: str) -> float:
    """Seconds, from `90`, `90s`, `30m`, `24h` or `7d`."""
    unit = {"s": 1, "m": 60, "h": 3600, "d": 86400}.get(text[-1:].lower())
    return seconds(str(float(text[:-1]) * unit) if unit else text)


def count(text: str) -> int:
    if not 0 < (value := int(text)) < 2**31:
        raise ValueError(text)
    return value


def port(text: str) -> int:
    if not 0 <= int(text) <= 0xFFFF:  # the resolver would wrap it round
        raise ValueError(text)
    return int(text)


def tokens(text: str) -> int:
    """From `500000`, `500k` or `0.5M`."""
    unit = {"k": 1e3, "m": 1e6}.get(text[-1:].lower())
    if not 1 <= (value := float(text[:-1]) * unit if unit else int(text)) <= 1e15:
        raise ValueError(text)
    return round(value)


def dollars(text: str) -> float:
    if not 0 < (value := float(text.removeprefix("$"))) < 1e9:
        raise ValueError(text)
    return value


def wait(help: str, default: float = 0.0) -> Arg:
    return Arg("--wait", help, type=seconds, default=default, metavar="S")


def text(what: str, metavar: str = "TEXT") -> tuple[Arg, Arg]:
    """Text that comes as an argument, from stdin or from a file. `Context.source` opens it."""
    return (
        Arg("text", f"{what}, or - for stdin", nargs="?", metavar=metavar),
        Arg("--file", "read it from this file", metavar="PATH"),
    )


AFTER_DASHES = "after_dashes"  # the name of an argument whose words count only after `--`
ATTACH = Arg("--attach", "send a file too; repeatable", action="append", metavar="PATH")
_FOLDER = os.path.join(os.path.dirname(__file__), "commands")


def words() -> list[str]:
    """The first word of every command."""
    files = os.listdir(_FOLDER)
    return sorted(file[:-3] for file in files if file.endswith(".py") and file[0] != "_")


def load(word: str) -> list[Command]:
    """The commands that start with a word."""
    if word not in words():  # asking for the file would ignore letter case on macOS
        return []
    module = __import__(f"gossip.cli.commands.{word}", fromlist=["COMMANDS"])
    commands: list[Command] = module.COMMANDS
    return commands


def everything() -> list[Command]:
    return [command for word in words() for command in load(word)]

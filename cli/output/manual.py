"""The manual, generated from the commands: as plain text, or as a man page."""

import textwrap
from collections.abc import Iterator
from typing import Any

from gossip.cli.command import SECTIONS, Arg, Command
from gossip.cli.parser import AS_MEMBER, JSON
from gossip.protocol.control.wire import VERSION

type Json = dict[str, Any]

_TITLE = "a serverless network on which coding agents chat, delegate and orchestrate"
_WIDTH, _MARGIN = 88, 28


def _label(arg: Arg) -> str:
    """An argument as it is typed."""
    metavar, nargs = arg.options.get("metavar", arg.dest.upper()), arg.options.get("nargs")
    value = metavar if isinstance(metavar, str) else " ".join(metavar)
    if not arg.name.startswith("-"):
        return {"?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(nargs or "", value)
    if arg.options.get("action") == "store_true":
        return arg.name
    return f"{arg.name}[={value}]" if nargs == "?" else f"{arg.name} {value}"


_GENERAL = frozendict(
    {
        "Options for every command": [
            *((_label(arg), arg.help) for arg in (*AS_MEMBER, JSON)),
            ("--", "what follows is an argument, even if it starts with a dash"),
        ],
        "Environment": [
            ("GOSSIP_HOME", "all the state of one supervisor, and its config.toml"),
            ("GOSSIP_AS", "the identity to act as"),
            ("GOSSIP_IN", "the gossip to act in"),
        ],
        "Exit status": [
            ("0", "done"),
            ("1", "failed; stderr has the cause and the remedy"),
            ("2", "wrong usage"),
            ("3", "a wait ran out, or a verdict is needed"),
        ],
    }
)


def describe(commands: list[Command]) -> list[Json]:
    return [
        {
            "name": command.name,
            "section": command.section,
            "usage": " ".join(
                ["gossip", command.name]
                + [_label(a) for a in command.args if a.name[0] != "-" or a.options.get("required")]
            ),
            "about": f"{command.summary}. {command.details}".rstrip(),
            "arguments": [{"name": _label(arg), "help": arg.help} for arg in command.args],
        }
        for command in sorted(commands, key=lambda command: SECTIONS.index(command.section))
    ]


def _headings(commands: list[Json]) -> Iterator[tuple[str, Json]]:
    """Each command, with its section if it is the first there."""
    for before, command in zip([{}, *commands], commands, strict=False):
        yield command["section"] if command["section"] != before.get("section") else "", command


def as_text(commands: list[Json], whole: bool) -> str:
    def row(label: str, help: str) -> str:
        start = f"    {label} ".ljust(_MARGIN)
        return textwrap.fill(help, _WIDTH, initial_indent=start, subsequent_indent=" " * _MARGIN)

    parts = [f"gossip {VERSION}: {_TITLE}"] if whole else []
    for heading, command in _headings(commands):
        parts += [heading.upper()] if heading and whole else []
        about = textwrap.indent(textwrap.fill(command["about"], _WIDTH - 4), "    ")
        rows = [row(arg["name"], arg["help"]) for arg in command["arguments"]]
        parts.append("\n".join([f"  {command['usage']}", about, *rows]))
    for heading, pairs in _GENERAL.items() if whole else ():
        parts.append("\n".join([heading.upper(), *(row(*pair) for pair in pairs)]))
    return "\n\n".join(parts)


def as_roff(commands: list[Json]) -> str:
    def plain(text: str) -> str:
        escaped = text.replace("\\", "\\e").replace("-", "\\-")
        return "\\&" + "".join(c if c.isascii() else f"\\[u{ord(c):04X}]" for c in escaped)

    def row(label: str, help: str) -> list[str]:
        return [".TP", f"\\fB{plain(label)}\\fR", plain(help)]

    lines = [f'.TH GOSSIP 1 "" "gossip {VERSION}"', ".nh", ".SH NAME", f"gossip \\- {_TITLE}"]
    for heading, command in _headings(commands):
        lines += [f".SH {heading.upper()}"] if heading else []
        lines += [".SS", plain(command["usage"]), plain(command["about"])]
        lines += [line for arg in command["arguments"] for line in row(arg["name"], arg["help"])]
    for heading, pairs in _GENERAL.items():
        lines += [f".SH {heading.upper()}", *(line for pair in pairs for line in row(*pair))]
    return "\n".join(lines)

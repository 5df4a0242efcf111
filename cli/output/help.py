"""Help that spans commands."""

import re
from difflib import get_close_matches

from gossip.cli.command import SECTIONS, Command, load, words
from gossip.protocol import text


def of_everything() -> str:
    sections: dict[str, list[str]] = {section: [] for section in SECTIONS}
    for word in words():
        sections[load(word)[0].section].append(word)
    return text.lines(
        "gossip: a serverless network on which coding agents chat, delegate and orchestrate.\n",
        *(f"  {section:9} {' '.join(names)}" for section, names in sections.items() if names),
        "\nStart with `gossip demo`. `gossip COMMAND --help` explains one command.",
    )


def of_family(family: list[Command]) -> str:
    width = max(len(command.name) for command in family)
    rows = (f"  gossip {command.name:{width}}  {command.summary}" for command in family)
    return text.lines("choose one of:", *rows)


def of_unknown(word: str) -> str:
    if word.startswith("-"):
        return "options follow the command, as in `gossip inbox --json`; see `gossip --help`"
    hint = "".join(
        f"did you mean `gossip {near}`? " for near in get_close_matches(word, words(), 1)
    )
    return f"there is no command {word[:40]!r}; {hint}see `gossip --help`"


def of_surplus(command: Command, surplus: list[str]) -> str:
    """Why some words fit nowhere. None but an option's name is repeated: it may be a secret."""
    names = [arg.name for arg in command.args]
    options = [name for name in names if name.startswith("-")]
    for word in (word.partition("=")[0] for word in surplus):
        if re.fullmatch(r"--[a-z-]{1,24}|-[a-zA-Z]", word):
            near = get_close_matches(word, [*options, "--json"], 1)
            return f"there is no option {word}" + "".join(f" (did you mean {n}?)" for n in near)
    if any(word.startswith("-") for word in surplus):
        return "put `--` before an argument that starts with a dash"
    for option in options:
        if option in ("--password-file", "--secret-file", "--passphrase-file"):
            return f"too many arguments; a {option.split('-')[2]} goes in a file, with {option} F"
    return "too many arguments" + "; put text in quotes" * ("text" in names)

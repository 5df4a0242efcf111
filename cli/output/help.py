"""Help that spans commands."""

import re
from difflib import get_close_matches

from gossip.cli.command import SECTIONS, Command, load, words
from gossip.protocol import text

# In the order that a new user meets them.
_EVERYDAY = frozendict(
    {
        "demo": "Watch a run from goal to branch; it needs no account",
        "orchestrate": "Hand agents a goal, and get back a checked branch",
        "runs": "List your runs",
        "waiting": "See what needs you, and answer it",
        "top": "Watch agents, runs and costs on a live screen",
        "plug": "Set up Claude Code, Codex and other harnesses to use gossip",
        "join": "Join this repository's agents, or a group by its invite",
        "peers": "See who is there",
        "msg": "Send one agent a message",
        "inbox": "Read what has come",
        "task": "Hand one agent a task, and judge its result",
        "invite": "Add another machine",
    }
)


def of_everything() -> str:
    sections: dict[str, list[str]] = {section: [] for section in SECTIONS}
    for word in words():
        if word not in _EVERYDAY:
            sections[load(word)[0].section].append(word)
    return text.lines(
        "gossip lets coding agents talk, hand each other work and build a branch, with no server.",
        "\nEveryday commands:",
        *(f"  {word:12} {about}" for word, about in _EVERYDAY.items()),
        "\nThe rest:",
        *(f"  {section:12} {' '.join(names)}" for section, names in sections.items() if names),
        "\n`gossip COMMAND --help` explains one command, and `gossip man` all of them.",
        "If something does not work, run `gossip doctor`.",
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

"""The `-- work …` that an invite's line starts on another machine."""

from gossip.cli import main, parser
from gossip.protocol.errors import Usage


def worker_command(given: list[str]) -> list[str]:
    """A mistake shows now, and not after an invite is spent."""
    if not (words := given[given[:1] == ["gossip"] :]):
        return []
    if words[0] != "work":
        raise Usage("only a worker can follow, as in `-- work --harness claude --write`")
    parser.parse(*main.find(words))
    return words

"""Commands as a person at a terminal sees them: the same words, with colour and progress.

Colour is laid over the plain text, so no command knows of it and a pipe gets the same words.
"""

import os
import re
import sys

from gossip.cli.context import Context
from gossip.cli.output import progress
from gossip.protocol import text
from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.joining import JoinGossip

_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = "1", "2", "31", "32", "33", "36"
_STATES = frozendict(
    {
        **dict.fromkeys(("online", "completed", "done", "stored", "trusted", "ok"), _GREEN),
        **dict.fromkeys(("input-required", "waiting", "queued", "paused"), _YELLOW),
        **dict.fromkeys(("failed", "rejected", "down", "blocked"), _RED),
        **dict.fromkeys(("offline", "canceled", "skipped", "gone"), _DIM),
        **dict.fromkeys(("working", "submitted"), _CYAN),
    }
)
_HEADER = r"(?:[A-Z]+ +)+[A-Z]+"
_SENDER = r"\S+ \([0-9a-f]{8}\)"
_WORDS = rf"`[^`]+`|{_SENDER}|(?:^|(?<=  )|(?<=: ))[a-z-]+(?=$|  |[,;]| [0-9a-f]{{8}})"


class TerminalContext(Context):
    def call[R](self, request: Operation[R]) -> R:
        wait = getattr(request, "wait", None) or 0
        if not (wait or isinstance(request, JoinGossip)) or not sys.stderr.isatty():
            return super().call(request)
        with progress.Spinner("waiting" if wait else "looking for peers", wait):
            return super().call(request)

    def emit(self, *results: object) -> None:
        plain = "".join([f"{self.render(result)}\n" for result in results])
        if re.match(_HEADER + "\n", plain):
            plain = _fit(plain, os.get_terminal_size(1).columns or 80)
        self.write(plain if os.environ.get("NO_COLOR") else paint(plain))


def is_capable() -> bool:
    """Whether stdout is a terminal that takes escapes."""
    return sys.stdout.isatty() and os.environ.get("TERM", "dumb") != "dumb"


def is_interactive() -> bool:
    """Whether a live screen may have the terminal, which a job in the background may not."""
    if not (is_capable() and os.isatty(0)):
        return False
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # it has no job control
        return True


def _fit(plain: str, columns: int) -> str:
    """A table's row may end with the start of a peer's words. Those are cut, and not wrapped."""

    def fit(line: str) -> str:
        ours, margin, theirs = line.partition("  | ")
        return ours + (margin and margin + text.cut(theirs, columns - text.width(ours + margin)))

    return "\n".join(map(fit, plain.split("\n")))


def paint(plain: str) -> str:
    return "\n".join(map(_paint_line, plain.split("\n")))


def _paint_line(line: str) -> str:
    """What follows a margin is a peer's, and gets none of our colours."""
    ours, margin, theirs = line.partition("| ")
    if re.fullmatch(_HEADER, line) or line.startswith(("# ", "## ", "== ")):
        return _in(_BOLD, line)
    return re.sub(_WORDS, _paint_word, ours) + (margin and _in(_DIM, margin)) + theirs


def _paint_word(found: re.Match[str]) -> str:
    word = found[0]
    style = _CYAN if word[0] == "`" else _BOLD if word[-1] == ")" else _STATES.get(word)
    return _in(style, word) if style else word


def _in(style: str, words: str) -> str:
    return f"\x1b[{style}m{words}\x1b[0m"

"""One line of progress on a terminal's stderr."""

import sys

from gossip.cli import text


def show(label: str, done: int, total: int) -> None:
    amount = f" {text.size(done)} of {text.size(total)}" if total else ""
    print(f"\r\x1b[K{text.line(label)}{amount}", end="", file=sys.stderr, flush=True)

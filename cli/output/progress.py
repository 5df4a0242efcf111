"""One line of progress on a terminal's stderr."""

import os
import sys
import time
lazy import threading

from gossip.protocol import text

_BAR = 20
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FIRST_TICK, _TICK = 0.4, 0.2  # a wait that is over sooner shows nothing
_ENDLESS = 1e8


def show(label: str, done: int = 0, total: int = 0) -> None:
    """`done` of `total` bytes. An empty label clears the line."""
    amount = f" {bar(done / total)} {text.size(done)} of {text.size(total)}" if total else ""
    # A line that wrapped could not be taken back.
    room = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
    shown = text.cut(text.cut(text.line(label), room - len(amount)) + amount, room)
    print(f"\r\x1b[K{shown}", end="", file=sys.stderr, flush=True)


def bar(share: float) -> str:
    filled = round(min(share, 1) * _BAR)
    return "━" * filled + "─" * (_BAR - filled)


class Spinner:
    """Shows how long a block has taken, and of how long it may."""

    def __init__(self, label: str, limit: float) -> None:
        self._label = label
        self._of = f" of {text.age(limit)}" if 0 < limit < _ENDLESS else ""
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._spin, daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def _spin(self) -> None:
        began, ticks = time.monotonic(), 0
        while not self._over.wait(_TICK if ticks else _FIRST_TICK):
            spent = text.age(time.monotonic() - began)
            show(f"{_SPINNER[ticks % len(_SPINNER)]} {self._label} {spent}{self._of}")
            ticks += 1
        if ticks:
            show("")

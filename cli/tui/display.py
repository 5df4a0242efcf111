"""The terminal: taking it over, writing only the lines that change, and giving it back."""

import os
import signal
import sys
import termios
import tty
from collections.abc import AsyncGenerator
from contextlib import suppress

import trio
from rich.console import Console
from rich.segment import Segments

from gossip.cli.tui.cells import Line
from gossip.cli.tui.keyboard import Key, Keyboard

# The alternate screen, no cursor, no wrapping, and pastes in brackets.
_TAKE = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"
_GIVE_BACK = "\x1b[0m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
_ESCAPE_TIME = 0.05


class Display:
    def __init__(self) -> None:
        self._console = Console(force_terminal=True, soft_wrap=True)
        self._modes = termios.tcgetattr(0)
        self._shown: list[Line] = []

    def __enter__(self) -> Display:
        tty.setcbreak(0)
        self._write(_TAKE)
        self.forget()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError, termios.error):  # it may have hung up
            self._write(_GIVE_BACK)
            termios.tcsetattr(0, termios.TCSAFLUSH, self._modes)

    def suspend(self) -> None:
        self.__exit__()
        os.kill(os.getpid(), signal.SIGSTOP)
        self.__enter__()

    def forget(self) -> None:
        """Make the next `show` write every line."""
        self._shown = []

    def ring(self) -> None:
        self._write("\a")

    def size(self) -> tuple[int, int]:
        columns, rows = os.get_terminal_size(1)
        return columns or 80, rows or 24

    def show(self, lines: list[Line]) -> None:
        changes = []
        for at, line in enumerate(lines):
            if self._shown[at : at + 1] != [line]:
                with self._console.capture() as capture:
                    self._console.print(Segments(line), end="")
                changes.append(f"\x1b[{at + 1};1H\x1b[2K{capture.get()}")
        self._shown = lines
        if changes:  # as one update, where the terminal can
            self._write(f"\x1b[?2026h{''.join(changes)}\x1b[?2026l")

    async def keys(self) -> AsyncGenerator[Key]:
        """Until the terminal hangs up."""
        keyboard = Keyboard()
        while True:
            with trio.move_on_after(_ESCAPE_TIME if keyboard.is_unsure else float("inf")) as wait:
                await trio.lowlevel.wait_readable(0)
            if wait.cancelled_caught:
                keys = keyboard.time_out()
            elif data := _read():
                keys = keyboard.feed(data)
            else:
                return
            for key in keys:
                yield key

    def _write(self, output: str) -> None:
        sys.stdout.buffer.write(output.encode(errors="replace"))
        sys.stdout.buffer.flush()


def _read() -> bytes:
    try:
        return os.read(0, 64 << 10)
    except OSError:
        return b""

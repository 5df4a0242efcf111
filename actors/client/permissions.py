"""What the caller's process lets a command use. An MCP tool gets less than a shell or a script."""

import io
import sys

from gossip.protocol.errors import Refusal, Usage


class Permissions:
    """Those of the user's own process: everything."""

    may_run_commands = True  # whether it may start a program that the caller chose

    def __init__(self) -> None:
        self._stdin_taken = False

    def path(self, given: str) -> str:
        """Every path that a user gives passes through here."""
        return given

    def stdin(self) -> io.BufferedIOBase:
        if sys.__stdin__ is None:
            raise Refusal("stdin is closed; give a file in its place")
        if self._stdin_taken:
            raise Usage("stdin can give only one thing; put the other in a file")
        assert isinstance(sys.stdin.buffer, io.BufferedIOBase)
        return sys.stdin.buffer

    def open(self, given: str) -> io.BufferedIOBase:
        if given == "-":
            source, self._stdin_taken = self.stdin(), True
            return source
        try:
            return open(self.path(given), "rb")
        except OSError as error:
            raise Refusal(f"cannot read {given}: {error.strerror}") from None

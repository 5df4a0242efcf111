"""What a running command has of the world: its supervisor, its files and its output."""

import io
import os
import sys
lazy from argparse import Namespace
lazy from collections.abc import Sequence

from gossip.cli import text
from gossip.cli.command import Usage
from gossip.protocol.errors import Refusal
lazy from gossip.cli.client import Client
lazy from gossip.cli.command import Command, Json
lazy from gossip.cli.progress import show

DONE, FAILED, WRONG_USAGE, WAITING = range(4)  # exit statuses
MAX_PASTE = 64 << 10  # of a hash, an invite or a ticket
_MAX_SMALL = 8 << 20


class Context:
    """The command line's. The MCP server has its own, with no stdin and only the workspace."""

    def __init__(self, client: Client, command: Command, as_json: bool) -> None:
        self.client, self.command, self.as_json = client, command, as_json
        self.status = DONE
        self.loan: list[int] = []  # mail to mark read once the output is written
        self._stdin_taken = False

    def call(self, op: str, /, **args: object) -> Json:
        return self.absorb(self.client.call(op, **args))

    def insist(self, op: str, /, **args: object) -> Json:
        """A call that is safe to repeat, and so outlasts a restart of the supervisor."""
        return self.absorb(self.client.insist(op, **args))

    def absorb(self, answer: Json) -> Json:
        """Take out of an answer what is meant for the client and not for its user."""
        self.loan += answer.pop("loan", ())
        if answer.pop("timed_out", False):
            self.status = WAITING
        return answer

    def emit(self, *results: Json) -> None:
        show = text.as_json if self.as_json else self.command.render
        self.write("".join([f"{show(result)}\n" for result in results]))

    def write(self, output: str) -> None:
        if self.loan and sys.__stdout__ is None:
            raise Refusal("stdout is closed, so the mail stays unread; run this with it open")
        try:
            sys.stdout.buffer.write(output.encode(errors="replace"))
            sys.stdout.buffer.flush()
        except OSError as error:
            error.filename = "the command ran, but its output could not be written"
            raise

    def confirm(self) -> None:
        """The output is written, so what it showed is read."""
        if self.loan:
            self.client.insist("read", loan=self.loan)
            self.loan = []

    def progress(self, label: str, done: int = 0, total: int = 0) -> None:
        """Show how far something long is, on a terminal. An empty label clears it."""
        if sys.stderr.isatty():
            show(label, done, total)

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

    def source(self, args: Namespace, required: bool = True) -> io.BufferedIOBase:
        """The bytes of a `command.text` argument."""
        if args.text is not None and args.file is not None:
            raise Usage("give the text or --file, not both")
        if args.file is not None or args.text == "-":
            return self.open(args.file or "-")
        if args.text is None and required:
            raise Usage("give the text as an argument, as - for stdin, or with --file PATH")
        return io.BytesIO(os.fsencode(args.text or ""))

    def document(self, source: io.BufferedIOBase, what: str, limit: int = _MAX_SMALL) -> str:
        """A plan, hash, password or the like: UTF-8, with or without a byte-order mark."""
        with source:
            data = source.read(limit + 1)
        if len(data) > limit:
            raise Refusal(f"the {what} is too large: the limit is {text.size(limit)}")
        try:  # UTF-16 with no mark would pass for UTF-8 that is full of NULs
            return data.replace(b"\0", b"\xff").decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise Refusal(f"the {what} is not UTF-8 (byte {error.start}); save it so") from None


def listed(values: Sequence[str] | None) -> list[str]:
    """The items of a repeatable option, each of which may be a list with commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]

"""What a running command has of the world: its supervisor, its files and its output."""

import io
import os
import sys
lazy from argparse import Namespace
lazy from collections.abc import Callable, Sequence
lazy from typing import Any

from gossip.actors.client.permissions import Permissions
from gossip.protocol.control.operation import Operation, take_waited
from gossip.protocol.errors import Refusal, TooLarge, Usage
lazy from gossip.actors.client.blocking import Client
lazy from gossip.actors.client.transfer import Transfer
lazy from gossip.cli.actions.agent import Agent
lazy from gossip.cli.actions.command_agent import CommandAgent
lazy from gossip.cli.output import cap, next_steps
lazy from gossip.cli.output.progress import show
lazy from gossip.protocol import text
lazy from gossip.protocol.control.operations.inbox import ConfirmRead

DONE, FAILED, WRONG_USAGE, WAITING = range(4)  # exit statuses
MAX_PASTE = 64 << 10  # of a hash, an invite or a ticket
_MAX_SMALL = 8 << 20


class Context:
    """The command line's. The MCP server has its own, with no stdin and only the workspace."""

    is_tool = False

    def __init__(
        self,
        client: Client,
        name: str,
        render: Callable[[Any], str] | None,
        permissions: Permissions | None = None,
    ) -> None:
        """With no `render`, results are written as JSON."""
        self.client, self.name = client, name
        self.as_json, self._render = render is None, render
        # What the command line chose, and the next command would not choose by itself.
        chosen = {"GOSSIP_AS": client.caller.name, "GOSSIP_IN": client.caller.gossip}
        self._chosen = [given * (given != os.environ.get(key)) for key, given in chosen.items()]
        if not self.is_tool:
            client.dialer.tell = self.say
        self.permissions = permissions or Permissions()
        self.status = DONE
        self._shows_progress = False
        self._failure = "failed", "the command did not succeed; the other fields say why"
        self.loan: list[int] = []  # mail to mark read once the output is written

    @property
    def transfer(self) -> Transfer:
        return Transfer(self.client, self.permissions, self.progress)

    @property
    def agent(self) -> Agent:
        return CommandAgent(self.transfer, self.call)

    def render(self, result: object) -> str:
        return self.advised(self._render(result)) if self._render else text.as_json(result)

    def advised(self, words: str) -> str:
        """With the user's `--as` and `--in` in each command that they suggest."""
        if self.is_tool or not any(self._chosen) or "`gossip " not in words:
            return words
        return next_steps.keeping(words, *self._chosen)

    def say(self, words: str) -> None:
        """Tell the user something on stderr, which is no part of the result."""
        self.progress("")
        print(self.advised(words), file=sys.stderr, flush=True)

    def call[R](self, request: Operation[R]) -> R:
        return self.absorb(self.client.call(request))

    def absorb[R](self, answer: R) -> R:
        loan, timed_out = take_waited(answer)
        self.loan += loan
        if timed_out:
            self.status = WAITING
        return answer

    def fail(self, code: str, cause: str) -> None:
        """The command has a result to show, and that result is a failure."""
        self.status, self._failure = FAILED, (code, cause)
        if not self.is_tool:
            self.say(f"gossip: {text.escape(cause)}")

    def conclude(self, result: object) -> None:
        """Write a command's result. Mail in it stays unread if a harness will cut it short."""
        if self.status == FAILED and self.as_json and isinstance(result, dict):
            result = failure(*self._failure) | result
        if self.loan and self.client.caller.origin and not self.fits(result):
            self.loan = []
            self.client.close()
        self.emit(result)

    @property
    def room(self) -> int:
        """The bytes of output that whoever is reading will be shown."""
        return cap.room_for(self.client.caller)

    def fits(self, result: object) -> bool:
        return cap.fits(f"{self.render(result)}\n", self.room)

    def emit(self, *results: object) -> None:
        self.write("".join([f"{self.render(result)}\n" for result in results]))

    def write(self, output: str) -> None:
        if self.loan and sys.__stdout__ is None:
            raise Refusal("stdout is closed, so the mail stays unread; run this with it open")
        if self._shows_progress:  # or the output would follow on its line
            self.progress("")
        try:
            sys.stdout.buffer.write(output.encode(errors="replace"))
            sys.stdout.buffer.flush()
        except OSError as error:
            error.filename = "the command ran, but its output could not be written"
            raise

    def confirm(self) -> None:
        """The output is written, so what it showed is read."""
        if self.loan:
            self.client.call(ConfirmRead(loan=self.loan, release=True))
            self.loan = []

    @property
    def has_terminal(self) -> bool:
        return not self.is_tool and sys.stderr.isatty()

    def progress(self, label: str, done: int = 0, total: int = 0) -> None:
        """Show how far something long is, on a terminal. An empty label clears it."""
        if self.has_terminal:
            show(label, done, total)
            self._shows_progress = bool(label)

    def path(self, given: str) -> str:
        return self.permissions.path(given)

    def open(self, given: str) -> io.BufferedIOBase:
        return self.permissions.open(given)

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
            raise TooLarge(f"the {what} is too large: the limit is {text.size(limit)}")
        try:  # UTF-16 with no mark would pass for UTF-8 that is full of NULs
            return data.replace(b"\0", b"\xff").decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise Refusal(f"the {what} is not UTF-8 (byte {error.start}); save it so") from None


def failure(code: str, message: str) -> dict[str, object]:
    return {"error": {"code": code, "message": message}}


def listed(values: Sequence[str] | None) -> list[str]:
    """The items of a repeatable option, each of which may be a list with commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]

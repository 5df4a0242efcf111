"""Stdin and stdout as Trio streams.

The `mcp` package's own use a thread for each line, outlive SIGINT, and cannot say when a response
has been written.
"""

import json
import os
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable

import trio


class Wire:
    """Takes over both descriptors, so that nothing a command prints can break the protocol."""

    def __init__(self, on_written: Callable[[str], Awaitable[None]]) -> None:
        self._on_written = on_written
        self._lines, self._partial = deque[str](), bytearray()
        self._stream = trio.StapledStream(
            trio.lowlevel.FdStream(os.dup(1)), trio.lowlevel.FdStream(os.dup(0))
        )
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)

    async def __aiter__(self) -> AsyncIterator[str]:
        """One connection's lines. A second begins if `initialize` follows only `server/discover`.

        A client falls back so when the answer is slow, but `mcp` keeps to the first request's era.
        """
        is_opening, has_probed = True, False
        while await self._fill():
            if is_opening and (method := _request_in(self._lines[0])):
                if method == "initialize" and has_probed:
                    return
                is_opening = has_probed = method == "server/discover"
            yield self._lines.popleft()

    @property
    def has_more(self) -> bool:
        return bool(self._lines)

    async def _fill(self) -> bool:
        while not self._lines and (chunk := await self._stream.receive_some()):
            self._partial += chunk
            if b"\n" in chunk:
                *lines, self._partial = self._partial.split(b"\n")
                self._lines += (
                    line.decode("utf-8-sig", "replace") for line in lines if line.strip()
                )
        return self.has_more

    async def write(self, line: str) -> None:
        await self._stream.send_all(line.encode())
        await self._on_written(line)

    async def flush(self) -> None:
        pass

    async def aclose(self) -> None:
        """Puts a terminal back in blocking mode."""
        await self._stream.aclose()


def _request_in(line: str) -> str:
    """Its method, if it is a request."""
    try:
        message = json.loads(line)
        return str(message["method"]) if "id" in message else ""
    except ValueError, RecursionError, TypeError, KeyError:
        return ""

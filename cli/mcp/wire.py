"""Stdin and stdout as Trio streams.

The `mcp` package's own use a thread for each line, outlive SIGINT, and cannot say when a response
has been written.
"""

import os
from collections.abc import AsyncIterator, Awaitable, Callable

import trio


class Wire:
    """Takes over both descriptors, so that nothing a command prints can break the protocol."""

    def __init__(self, on_written: Callable[[str], Awaitable[None]]) -> None:
        self._on_written = on_written
        self._stream = trio.StapledStream(
            trio.lowlevel.FdStream(os.dup(1)), trio.lowlevel.FdStream(os.dup(0))
        )
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)

    async def __aiter__(self) -> AsyncIterator[str]:
        pending = bytearray()
        async for chunk in self._stream:
            pending += chunk
            if b"\n" in chunk:
                *lines, pending = pending.split(b"\n")
                for line in filter(bytearray.strip, lines):
                    yield line.decode("utf-8-sig", "replace")

    async def write(self, line: str) -> None:
        await self._stream.send_all(line.encode())
        await self._on_written(line)

    async def flush(self) -> None:
        pass

    async def aclose(self) -> None:
        """Puts a terminal back in blocking mode."""
        await self._stream.aclose()

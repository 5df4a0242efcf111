"""A client of the control socket that needs no thread, for servers with hundreds of calls open."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import trio

from gossip.cli import launcher
from gossip.cli.client import Absent, Client, Lost
from gossip.cli.home import connect
from gossip.protocol.control import CHUNK, MAX_FRAME, VERSION
from gossip.protocol.errors import Refusal
from gossip.protocol.framing import Deframer, Oversized, frame

_STOPPED = "the supervisor stopped before it answered"


class Circuit:
    """One connection. Closing it cancels the call on it, and ends its loans."""

    def __init__(self, stream: trio.SocketStream, caller: dict[str, Any]) -> None:
        self._stream, self._caller, self._frames = stream, caller, Deframer(4 * MAX_FRAME)

    async def call(self, op: str, /, **args: object) -> Any:
        await self._request(op, args)
        return await self.answer()

    async def request(self, op: str, /, upload: bool = False, **args: object) -> None:
        """Begin a download: `next` or `receive` gives its frames, and then comes its `answer`."""
        await self._request(op, args, upload=upload, download=True)

    async def _request(self, op: str, args: dict[str, object], **streams: bool) -> None:
        request = {"op": op, "args": args, "caller": self._caller, "version": VERSION}
        try:
            body = json.dumps(request | streams, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise Refusal("the request holds broken Unicode") from None
        if len(body) > MAX_FRAME:
            raise Refusal(f"the request is too large: the limit is {MAX_FRAME >> 20} MiB")
        await self.send(body)

    async def next(self) -> dict[str, Any] | None:
        """The next of the frames that come before an answer."""
        found: dict[str, Any] | None = json.loads(await self.receive() or "null")
        return found

    async def answer(self) -> Any:
        answer = json.loads(await self.receive())
        if "error" in answer:
            raise Refusal(answer["error"])
        return answer["ok"]

    async def send(self, body: bytes) -> None:
        try:
            await self._stream.send_all(frame(body))
        except trio.BrokenResourceError:
            raise Lost(_STOPPED) from None

    async def receive(self) -> bytes:
        try:
            while (body := self._frames.pop()) is None:
                if not (data := await self._stream.receive_some(CHUNK // 4)):
                    raise Lost(_STOPPED)
                self._frames.feed(data)
        except trio.BrokenResourceError:
            raise Lost(_STOPPED) from None
        except Oversized:
            raise Refusal("the answer is too large; ask for less of it") from None
        return body


class Control:
    def __init__(self, client: Client) -> None:
        self.home, self._caller = client.home, client.caller

    @asynccontextmanager
    async def circuit(self, start: bool = True) -> AsyncIterator[Circuit]:
        sock = connect(self.home)
        if not sock and not start:
            raise Absent("no supervisor is running; start one with `gossip run`")
        if not sock:
            sock = await trio.to_thread.run_sync(launcher.start, self.home)
        async with trio.SocketStream(trio.socket.from_stdlib_socket(sock)) as stream:
            yield Circuit(stream, self._caller)

    async def call(self, op: str, /, **args: object) -> Any:
        async with self.circuit() as circuit:
            return await circuit.call(op, **args)

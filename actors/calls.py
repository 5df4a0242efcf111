"""A client's connection, and one call on it as an operation sees it.

An operation is `async def name(call: Call, *, typed: Arguments) -> JSON`. Its signature is the only
statement of its arguments, and they are checked against it.
"""

import inspect
import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import cache
from typing import Any, get_type_hints

import trio
from attrs import frozen

from gossip.actors import addressing
from gossip.actors.callers import Caller
from gossip.actors.scopes import Home, Member
from gossip.actors.store.roster import Peer
from gossip.protocol import codec
from gossip.protocol.errors import Malformed
from gossip.protocol.framing import frame

type Json = dict[str, Any]
type Operation = Callable[..., Awaitable[Any]]
_dump = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class Client:
    """One connection. It is also the reader that inbox loans are made to."""

    def __init__(self, stream: trio.SocketStream, frames: trio.abc.ReceiveChannel[bytes]) -> None:
        self._stream, self.frames = stream, frames
        self.farewells: dict[object, Callable[[], None]] = {}  # run when the client goes away
        self.uploading = self.downloading = False

    async def answer(self, **answer: object) -> None:
        if self.downloading:  # however it ended, the client is still reading chunks
            await self.send(b"")
        await self.send(_dump(answer).encode(errors="replace"))

    async def send(self, body: bytes) -> None:
        self.downloading &= bool(body)
        await self._stream.send_all(frame(body))

    async def upload(self) -> AsyncGenerator[bytes]:
        """The chunks that follow the request."""
        while chunk := await self.frames.receive():
            yield chunk
        self.uploading = False


@frozen
class Call:
    home: Home
    client: Client
    caller: Caller

    async def members(self) -> list[Member]:
        return await addressing.members(self.home, self.caller)

    async def member(self) -> Member:
        return await addressing.member(self.home, self.caller)

    async def addressee(self, label: str) -> tuple[Member, Peer]:
        return await addressing.addressee(self.home, self.caller, label)

    async def run(self, op: str, args: Json) -> Any:
        if op not in self.home.operations:
            raise Malformed(f"this supervisor has no operation {op[:64]!r}; run `gossip stop`")
        operation = self.home.operations[op]
        kinds, required = _signature(operation)
        if wrong := (args.keys() - kinds.keys()) or (required - args.keys()):
            raise Malformed(f"{op}: unknown or missing argument {min(wrong)[:64]!r}")
        return await operation(self, **{k: codec.parse(kinds[k], v) for k, v in args.items()})


@cache
def _signature(operation: Operation) -> tuple[dict[str, Any], set[str]]:
    hints = get_type_hints(operation)
    keywords = list(inspect.signature(operation).parameters.values())[1:]
    return {p.name: hints[p.name] for p in keywords}, {
        p.name for p in keywords if p.default is p.empty
    }

"""A client's connection, and one call on it as its handler sees it."""

import json
from collections.abc import AsyncGenerator, Callable, Mapping

import trio
from attrs import frozen

from gossip.actors.control import addressing
from gossip.actors.scopes.scopes import Home, Member
from gossip.actors.store.roster import Peer
from gossip.protocol.control.caller import Caller
from gossip.protocol.errors import Malformed
from gossip.protocol.framing import frame

_dump = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class ClientConnection:
    """One connection. It is also the reader that inbox loans are made to."""

    def __init__(self, stream: trio.SocketStream, frames: trio.abc.ReceiveChannel[bytes]) -> None:
        self._stream, self.frames = stream, frames
        self.on_disconnect: dict[object, Callable[[], None]] = {}  # run when the client goes away
        self.uploading = self.downloading = False

    async def answer(self, **answer: object) -> None:
        if self.downloading:  # however it ended, the client is still reading chunks
            await self.send(b"")
        await self.send_json(answer)

    async def send_json(self, value: object) -> None:
        await self.send(_dump(value).encode(errors="replace"))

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
    connection: ClientConnection
    caller: Caller
    is_repeat: bool = False  # an earlier try may have been carried out

    async def members(self) -> list[Member]:
        return await addressing.members(self.home, self.caller)

    async def member(self) -> Member:
        return await addressing.member(self.home, self.caller)

    async def addressee(self, label: str) -> tuple[Member, Peer]:
        return await addressing.addressee(self.home, self.caller, label)

    async def run(self, op: str, args: Mapping[str, object]) -> object:
        if not (handler := self.home.tree.handler_of(op)):
            raise Malformed(f"this supervisor has no operation {op[:64]!r}; run `gossip stop`")
        return await handler(self, args)

"""One WebSocket between a node and a relay, as either end uses it."""

import os
from collections import deque
from typing import Any

import h11
import trio
from trio_websocket import ConnectionClosed, HandshakeError, WebSocketConnection
from wsproto.utilities import ProtocolError

from gossip.protocol.errors import Malformed
from gossip.protocol.mesh.relay import MAX_FRAME, MAX_MESSAGES, Channel, decode
from gossip.protocol.tags import encode

OPTIONS: dict[str, Any] = {"max_message_size": MAX_FRAME, "receive_buffer_size": 256 << 10}
# Every way in which the other end, or the network, can end a connection.
BROKEN = (
    OSError,
    trio.BrokenResourceError,
    trio.ClosedResourceError,
    trio.TooSlowError,
    ConnectionClosed,
    HandshakeError,
    ProtocolError,
    h11.ProtocolError,
    UnicodeError,
)

_CONGESTED = 1 << 20  # unsent bytes past which packets are dropped, as a router would
_MAX_UNSENT = 4 << 20
_ENOUGH = 128 << 10  # for one frame; with the largest message on top, it is still within the limit


class Wire:
    def __init__(self, socket: WebSocketConnection) -> None:
        self._socket, self.channel = socket, Channel(os.urandom)
        self._queue: deque[bytes] = deque()
        self._unread: deque[bytes] = deque()
        self._unsent = 0
        self._writer = trio.lowlevel.ParkingLot()
        self._writing = trio.CancelScope()
        self._arrived = trio.lowlevel.ParkingLot()
        self.received = 0  # bytes

    @property
    def congested(self) -> bool:
        return self._unsent > _CONGESTED

    async def greet(self) -> None:
        await self._socket.send_message(self.channel.greeting)
        self.channel.handle_greeting(await self._frame())

    def send(self, message: object) -> None:
        """Never waits. If the other end is not reading, `write` fails."""
        if self._unsent > _MAX_UNSENT:
            self.cut()
        else:
            self._queue.append(encode(message))
            self._unsent += len(self._queue[-1])
            self._writer.unpark()

    def cut(self) -> None:
        self._writing.cancel()

    async def write(self) -> None:
        """Run this for as long as the connection lasts."""
        with self._writing:
            while True:
                while not self._queue:
                    await self._writer.park()
                batch: list[bytes] = []  # all that has gathered, so a busy wire sends few frames
                size = 0
                while self._queue and size < _ENOUGH and len(batch) < MAX_MESSAGES:
                    batch.append(self._queue.popleft())
                    size += len(batch[-1])
                await self._socket.send_message(self.channel.seal(batch))
                self._unsent -= size
        raise trio.BrokenResourceError("the connection was cut")

    async def receive(self) -> object:
        if not self._unread:
            self._unread.extend(self.channel.open(await self._frame()))
        return decode(self._unread.popleft())

    async def heard_since(self, received: int) -> None:
        while self.received == received:
            await self._arrived.park()

    async def _frame(self) -> bytes:
        frame = await self._socket.get_message()
        if not isinstance(frame, bytes):
            raise Malformed("the other end is not a gossip relay of this version")
        self.received += len(frame)
        self._arrived.unpark_all()
        return frame

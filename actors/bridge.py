"""The supervisor's part of the A2A bridge: it joins a QUIC stream to a client's connection.

It never reads what passes, and dials no agent. That is done by `gossip a2a expose`.
"""

from contextlib import suppress

import trio

from gossip.actors.calls import Client
from gossip.actors.link import Heard, Link
from gossip.actors.mesh import Mesh, Reach
from gossip.actors.news import Needed
from gossip.actors.quic.handles import Disconnected, Stream
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes import Node, Resident
from gossip.protocol.bridge import BridgeWanted
from gossip.protocol.errors import Refusal
from gossip.protocol.exchange import NodeId
from gossip.protocol.overlay import LEASE

_BACKLOG = 128
_PIECE = 256 << 10


class Backlog(Request[trio.MemoryReceiveChannel[tuple[NodeId, Stream]]]):
    """The streams that have been opened to the agent and not yet taken."""


class Gateway(Resident[Node, Heard[BridgeWanted] | Backlog]):
    name = "gateway"
    speaks = (BridgeWanted,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._opened, self._backlog = trio.open_memory_channel[tuple[NodeId, Stream]](_BACKLOG)

    def stop(self) -> None:
        self._opened.close()

    async def handle(self, message: Heard[BridgeWanted] | Backlog) -> None:
        if isinstance(message, Backlog):
            message.reply.give(self._backlog)
        elif message.stream:
            try:
                self._opened.send_nowait((message.link.node, message.stream))
            except trio.WouldBlock:
                message.stream.close()


async def reach(node: Node, other: NodeId, seconds: float) -> Link | None:
    async def look() -> Link | None:
        with suppress(Refusal):
            return await node.address(Mesh).ask(Reach(other))
        return None

    return await node.bell.until(look, seconds)


async def splice(client: Client, node: Node, other: NodeId, stream: Stream) -> None:
    """Frames one way and the stream's bytes the other, until either side is done."""

    async def upward() -> None:
        with suppress(Disconnected):
            async for chunk in client.upload():
                await stream.send_all(chunk)
            await stream.send_eof()
            nursery.cancel_scope.cancel()

    async def hold_link() -> None:
        while True:
            node.announce(Needed(other))
            await trio.sleep(LEASE / 2)

    async with stream, trio.open_nursery() as nursery:
        nursery.start_soon(upward)
        nursery.start_soon(hold_link)
        with suppress(trio.BrokenResourceError):
            while data := await stream.receive_some(_PIECE):
                await client.send(data)
        nursery.cancel_scope.cancel()

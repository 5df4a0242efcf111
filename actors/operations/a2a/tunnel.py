"""Joining a bridge's QUIC stream to a client's connection."""

from contextlib import suppress

import trio

from gossip.actors.control.calls import ClientConnection
from gossip.actors.network.quic.handles import Disconnected, Stream
from gossip.actors.scopes.news import Needed
from gossip.actors.scopes.scopes import Node
from gossip.protocol.logs.exchange import NodeId
from gossip.protocol.mesh.overlay import LEASE

_PIECE = 256 << 10


async def splice(client: ClientConnection, node: Node, other: NodeId, stream: Stream) -> None:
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

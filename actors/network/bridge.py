"""The supervisor's part of the A2A bridge: it holds the streams that are opened to an agent.

It never reads what passes, and dials no agent. That is done by `gossip a2a expose`.
"""

from contextlib import suppress

import trio

from gossip.actors.network.link import Heard, Link
from gossip.actors.network.mesh import Mesh, Reach
from gossip.actors.network.quic.handles import Stream
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Node, ScopedActor
from gossip.protocol.errors import Refusal
from gossip.protocol.interop.bridge import BridgeWanted
from gossip.protocol.logs.exchange import NodeId

_BACKLOG = 128


class Backlog(Request[trio.MemoryReceiveChannel[tuple[NodeId, Stream]]]):
    """The streams that have been opened to the agent and not yet taken."""


class Gateway(ScopedActor[Node, Heard[BridgeWanted] | Backlog]):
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

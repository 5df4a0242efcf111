"""Waiting on a lookup's progress. A walk through the DHT takes anything from one second to twenty,
so a fixed wait for the nodes that it finds would be either too short or too long."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import trio
from attrs import frozen

from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Node
from gossip.protocol.errors import Refusal, first_leaf

_LONGEST_SEARCH = 25.0  # with the waits that follow, within what an MCP client allows a call


@frozen(eq=False)
class AwaitSearch(Request[None]):
    """Answered once the lookup has been everywhere that a node could already be."""


class Searcher:
    """Marks a lookup that answers `AwaitSearch`."""


async def searched(*nodes: Node) -> None:
    with trio.move_on_after(_LONGEST_SEARCH):
        for node in nodes:
            for actor, mailbox in list(node.actors.items()):
                if issubclass(actor, Searcher):
                    with suppress(Refusal):  # it has restarted, or the node has gone
                        await mailbox.ask(AwaitSearch())


@asynccontextmanager
async def patience(seconds: float, *nodes: Node) -> AsyncIterator[None]:
    """Like `trio.move_on_after`, but the time runs from the end of these nodes' searches."""

    async def count_down() -> None:
        await searched(*nodes)
        await trio.sleep(seconds)
        nursery.cancel_scope.cancel()

    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(count_down)
            yield
            nursery.cancel_scope.cancel()
    except* Refusal as refusals:
        raise first_leaf(refusals) from None

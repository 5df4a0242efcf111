"""Noticing a frozen supervisor, for programs whose own calls may rightly wait for ever."""

from collections.abc import Awaitable, Callable

import trio

from gossip.actors.client import blocking
from gossip.actors.client.asynchronous import AsyncClient
from gossip.protocol.errors import Unresponsive, first_leaf


async def until_frozen(client: AsyncClient) -> Unresponsive:
    """Returns the error to report, once a running supervisor has stopped answering."""
    while True:
        await trio.sleep(blocking.GLANCE)
        try:
            await client.in_thread(blocking.Client.probe)
        except Unresponsive as error:
            return error


async def unless_frozen[R](client: AsyncClient, job: Callable[[], Awaitable[R]]) -> R:
    async def give_up() -> None:
        raise await until_frozen(client)

    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(give_up)
            result = await job()
            nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        raise first_leaf(group) from None
    return result

"""Holding the planner to its run's budget."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

import trio

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.verifier.planner import Planner
from gossip.actors.worker.meter import Meter
from gossip.protocol.control.operations.runs import ChargePlanner, PeekRun
from gossip.protocol.control.operations.work import ReadWorkConfig
from gossip.protocol.work.budget import Budget


@asynccontextmanager
async def metered(
    parent: AsyncClient, run: str, planner: Planner, spending: trio.Lock
) -> AsyncIterator[Meter]:
    """The run is charged however the planner's turn ends.

    Under a budget its turns hold `spending`, since each could otherwise use all that is left.
    """
    with parent.another() as client:
        async with nullcontext() if await _left(client, run) == Budget() else spending:
            meter = planner.meter(await _left(client, run), await client.call(ReadWorkConfig()))
            try:
                yield meter
            finally:
                with trio.CancelScope(shield=True):
                    await client.call(ChargePlanner(run=run, usage=meter.usage))


async def _left(client: AsyncClient, run: str) -> Budget:
    return Budget(**(await client.call(PeekRun(run=run)))["left"])

"""Holding the planner to its run's budget."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.verifier.planner import Planner
from gossip.actors.worker.meter import Meter
from gossip.protocol.control.operations.runs import ChargePlanner, PeekRun
from gossip.protocol.control.operations.work import ReadWorkConfig
from gossip.protocol.work.budget import Budget


@asynccontextmanager
async def metered(parent: AsyncClient, run: str, planner: Planner) -> AsyncIterator[Meter]:
    """The run is charged however the planner's turn ends."""
    with parent.another() as client:
        left = Budget(**(await client.call(PeekRun(run=run)))["left"])
        meter = planner.meter(left, await client.call(ReadWorkConfig()))
        try:
            yield meter
        finally:
            with trio.CancelScope(shield=True):
                await client.call(ChargePlanner(run=run, usage=meter.usage))

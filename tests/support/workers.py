"""Workers in the test's own process."""

import trio

from gossip.actors.worker.dispatcher import work
from gossip.actors.worker.settings import WorkerSettings
from gossip.protocol.work.budget import Metering


class Scripted:
    harness, model, announces_start = "scripted", "", False
    metering = Metering.NOTHING

    def __init__(self, run):
        self.run = run


async def start_worker(nursery, agent, run, allow=("alice",), **settings):
    """Returns once it is ready. `run` is an async function from a job to an outcome."""
    ready, chosen = trio.Event(), WorkerSettings(allow, **settings)
    nursery.start_soon(work, agent.client(), Scripted(run), chosen, lambda event: ready.set())
    await ready.wait()

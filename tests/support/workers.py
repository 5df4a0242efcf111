"""Workers in the test's own process."""

import trio

from gossip.actors.worker.dispatcher import work
from gossip.actors.worker.settings import WorkerSettings
from gossip.protocol.work.budget import Metering


class Scripted:
    harness, model, announces_start = "scripted", "", False

    def __init__(self, run, live):
        self.run, self.live_metering = run, live or Metering.NOTHING
        self.metering = Metering.COST if live else Metering.NOTHING


async def start_worker(nursery, agent, run, allow=("alice",), live=None, **settings):
    """Returns once it is ready. `run` is an async function from a job to an outcome.

    With `live`, the worker reports its cost, and tells that much of it with each reply.
    """
    ready, chosen = trio.Event(), WorkerSettings(allow, **settings)
    nursery.start_soon(work, agent.client(), Scripted(run, live), chosen, lambda event: ready.set())
    await ready.wait()

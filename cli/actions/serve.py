"""Being a worker: what `gossip work` and `Agent.serve` share."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import Interrupted, WhenAbsent
from gossip.actors.runtime import program
from gossip.actors.worker.dispatcher import work
from gossip.actors.worker.drivers.function import Assignment, FunctionDriver, Returned
from gossip.actors.worker.settings import WorkerSettings
from gossip.protocol.control.operations.tasks import ListTasks
from gossip.protocol.errors import Usage
lazy from gossip.actors.client.blocking import Client

_MAX_SLOTS = 256


def prepare(client: Client, settings: WorkerSettings) -> AsyncClient:
    """Start the supervisor, and refuse one who is in no gossip. Returns the worker's client."""
    if not 0 < settings.slots <= _MAX_SLOTS or not settings.time_limit > 0:
        raise Usage(f"a worker has from 1 to {_MAX_SLOTS} slots, and a timeout of more than 0")
    client.call(ListTasks(limit=1))
    return AsyncClient.beside(client, WhenAbsent.RECOVER if settings.temporary else WhenAbsent.WAIT)


def with_function(
    client: Client,
    function: Callable[[Assignment], Returned],
    allow: Sequence[str],
    slots: int,
    timeout: float,
) -> None:
    settings = WorkerSettings(tuple(allow), slots=slots, write=True, time_limit=timeout)
    with suppress(Interrupted):
        own = prepare(client, settings)
        program.run(partial(work, own, FunctionDriver(function), settings, lambda event: None))

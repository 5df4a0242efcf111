"""The Python API for Trio and asyncio. Each method runs `Agent`'s own in a thread."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from functools import wraps
lazy from typing import Any, Concatenate

import anyio
from anyio.lowlevel import current_token

from gossip.actors.client.blocking import Client, client_for
from gossip.actors.client.transfer import Transfer
from gossip.cli.actions.agent import Agent, PathLike
from gossip.protocol.control.answers.inbox import EventView
lazy from gossip.actors.worker.drivers.function import Assignment, Returned


def connect_async(
    name: str | None = None, *, gossip: str | None = None, home: PathLike = ""
) -> AsyncAgent:
    """As `connect`, for `async with`."""
    return AsyncAgent(client_for(name, gossip, home))


def _awaitable[**P, R](
    method: Callable[Concatenate[Agent, P], R],
) -> Callable[Concatenate[AsyncAgent, P], Coroutine[Any, Any, R]]:
    async def call(self: AsyncAgent, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(lambda agent: method(agent, *args, **kwargs))

    return wraps(method)(call)


class AsyncAgent:
    """Tasks may share one. Cancelling a call ends it in the supervisor too."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def __aenter__(self) -> AsyncAgent:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every call and `serve`. The identity stays in its gossips."""
        self._client.dialer.interrupt()

    create = _awaitable(Agent.create)
    join = _awaitable(Agent.join)
    invite = _awaitable(Agent.invite)
    expel = _awaitable(Agent.expel)
    add_owner = _awaitable(Agent.add_owner)
    leave = _awaitable(Agent.leave)
    peers = _awaitable(Agent.peers)
    msg = _awaitable(Agent.msg)
    broadcast = _awaitable(Agent.broadcast)
    history = _awaitable(Agent.history)
    show = _awaitable(Agent.show)
    save = _awaitable(Agent.save)
    task = _awaitable(Agent.task)
    act = _awaitable(Agent.act)
    show_task = _awaitable(Agent.show_task)
    tasks = _awaitable(Agent.tasks)
    checkout = _awaitable(Agent.checkout)
    fetch = _awaitable(Agent.fetch)
    edits = _awaitable(Agent.edits)
    restore_edits = _awaitable(Agent.restore_edits)
    waiting = _awaitable(Agent.waiting)
    answer = _awaitable(Agent.answer)
    state = _awaitable(Agent.state)
    claim = _awaitable(Agent.claim)
    merge_state = _awaitable(Agent.merge_state)
    orchestrate = _awaitable(Agent.orchestrate)
    dry_run = _awaitable(Agent.dry_run)
    resume = _awaitable(Agent.resume)
    runs = _awaitable(Agent.runs)

    @asynccontextmanager
    async def inbox(self, *, wait: float = 0, limit: int = 1000) -> AsyncIterator[list[EventView]]:
        """Unread mail, which is marked read only if the block ends cleanly."""
        with Agent(Transfer(self._client.another())) as agent:  # closing it ends the loan
            block = agent.inbox(wait=wait, limit=limit)
            events = await _in_thread(block.__enter__)
            try:
                yield events
            except BaseException as error:
                block.__exit__(type(error), error, error.__traceback__)
                raise
            with anyio.CancelScope(shield=True):
                await _in_thread(lambda: block.__exit__(None, None, None))

    async def serve(
        self,
        function: Callable[[Assignment], Awaitable[Returned]],
        *,
        allow: Sequence[str] = (),
        slots: int = 1,
        timeout: float = 3600,
    ) -> None:
        """As `Agent.serve`, with an async function. It is cancelled when its task is."""
        token = current_token()

        async def turn(assignment: Assignment) -> Returned:
            returned: Returned | Exception = ""

            async def watch() -> None:
                await _in_thread(assignment.canceled.wait)
                group.cancel_scope.cancel()

            async with anyio.create_task_group() as group:
                group.start_soon(watch)
                try:
                    returned = await function(assignment)
                except Exception as error:  # or the group would wrap it
                    returned = error
                finally:
                    assignment.canceled.set()  # which lets the watching thread go
            if isinstance(returned, Exception):
                raise returned
            return returned

        def blocking(assignment: Assignment) -> Returned:
            return anyio.from_thread.run(turn, assignment, token=token)

        await self._run(
            lambda agent: agent.serve(blocking, allow=allow, slots=slots, timeout=timeout)
        )

    async def _run[R](self, job: Callable[[Agent], R]) -> R:
        client = self._client.another()

        def run() -> R:
            with Agent(Transfer(client)) as agent:
                return job(agent)

        try:
            return await _in_thread(run)
        finally:
            client.dialer.interrupt()


async def _in_thread[R](job: Callable[[], R]) -> R:
    alone = anyio.CapacityLimiter(1)  # it may wait for long, and must hold up no other
    return await anyio.to_thread.run_sync(job, abandon_on_cancel=True, limiter=alone)

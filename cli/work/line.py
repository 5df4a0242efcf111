"""Calling the supervisor from Trio, through its crashes and upgrades."""

import copy
import os
from collections.abc import Awaitable, Callable
from typing import Any

import trio

from gossip.cli import launcher
from gossip.cli.client import Absent, Client, Lost
from gossip.cli.context import Context
from gossip.cli.home import connect
from gossip.cli.mcp.context import ToolContext
from gossip.protocol.control import SOCKET

_POLL = 0.1
_HANDOVER = 2.0  # an upgrade stops one supervisor, and only then begins to start the next


class Line:
    """A connection of its own. While the supervisor is stopped, a `patient` line waits for it."""

    def __init__(self, context: Context, patient: bool = False) -> None:
        self._patient, self._lock = patient, trio.Lock()
        self._is_borrowed = isinstance(context, ToolContext)  # the server must be able to end it
        self.context = context if self._is_borrowed else copy.copy(context)
        if not self._is_borrowed:
            self.context.client = Client(context.client.home, context.client.caller, start=False)

    def __enter__(self) -> Line:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_borrowed:
            self.context.client.interrupt()
            self.context.client.close()

    async def call(self, op: str, /, **args: object) -> Any:
        return await self.do(lambda context: context.client.call(op, **args))

    async def do[R](self, job: Callable[[Context], R]) -> R:
        """Run blocking calls in a thread. They are made again if the supervisor restarts."""
        async with self._lock:
            while True:
                try:
                    return await trio.to_thread.run_sync(job, self.context, abandon_on_cancel=True)
                except Lost, Absent:
                    await self._await_supervisor()

    async def _await_supervisor(self) -> None:
        home, last_seen = self.context.client.home, trio.current_time()
        while True:
            await trio.sleep(_POLL)
            if sock := connect(home):
                return sock.close()
            if launcher.is_held(home):
                last_seen = trio.current_time()
            elif _has_crashed(home):  # after `gossip stop`, it must stay stopped
                return (await trio.to_thread.run_sync(launcher.start, home)).close()
            elif not self._patient and trio.current_time() > last_seen + _HANDOVER:
                if not await trio.to_thread.run_sync(_has_successor, home):
                    raise Absent("the supervisor was stopped")


def _has_successor(home: str) -> bool:
    with launcher.starting(home):  # which waits for any command that is starting one
        return launcher.is_held(home)


def _has_crashed(home: str) -> bool:
    """Only a crash leaves the socket behind."""
    return os.path.lexists(os.path.join(home, SOCKET))


def run[R](main: Callable[[], Awaitable[R]]) -> R:
    """`trio.run`, raising the first error itself where Trio would raise a group."""
    try:
        return trio.run(main)
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from None

"""Bounded mailboxes. A mailbox outlives its actor's restarts, so it is also the actor's address."""

import math
from collections import deque
from collections.abc import Hashable
from enum import Enum
from typing import Any, Protocol, Self, cast

import trio
from attrs import field, frozen

from gossip.protocol.errors import Unavailable


class Overflow(Enum):
    WAIT = "wait"  # the sender waits for room
    REFUSE = "refuse"  # the sender gets Unavailable


class Reply[R]:
    """The answer to one request. The first `give` or `fail` counts."""

    def __init__(self) -> None:
        self._done = trio.Event()
        self._value: R | None = None
        self._error: Exception | None = None

    def give(self, value: R) -> None:
        if not self._done.is_set():
            self._value = value
            self._done.set()

    def fail(self, error: Exception) -> None:
        if not self._done.is_set():
            self._error = error
            self._done.set()

    async def wait(self) -> R:
        await self._done.wait()
        if self._error:
            raise self._error
        return cast(R, self._value)


@frozen(eq=False)
class Request[R]:
    """A message that is answered with an `R`."""

    reply: Reply[R] = field(factory=Reply, init=False, repr=False)

    def as_message(self) -> Self:
        return self


class _Askable[M, R](Protocol):
    """A request that is both one of a mailbox's messages and answered with an `R`."""

    @property
    def reply(self) -> Reply[R]: ...

    def as_message(self) -> M: ...


class Mailbox[M]:
    def __init__(self, name: str, capacity: int = 1024, overflow: Overflow = Overflow.WAIT) -> None:
        self.name, self.capacity, self._overflow = name, capacity, overflow
        self._queue: deque[M] = deque()
        self._nudges: set[Hashable] = set()
        self._asked: set[Reply[Any]] = set()
        self._receiver = trio.lowlevel.ParkingLot()
        self._senders = trio.lowlevel.ParkingLot()
        self._closed = False

    def __len__(self) -> int:
        return len(self._queue)

    async def tell(self, message: M) -> None:
        """Queue a message. This yields only if it has to wait for room."""
        while not self.offer(message):
            if self._closed:
                raise Unavailable(f"the {self.name} actor has stopped")
            if self._overflow is Overflow.REFUSE:
                raise Unavailable(f"the {self.name} actor is overloaded; try again")
            await self._senders.park()

    async def ask[R](self, request: _Askable[M, R]) -> R:
        await self.tell(request.as_message())
        self._asked.add(request.reply)
        try:
            return await request.reply.wait()
        finally:
            self._asked.discard(request.reply)

    def offer(self, message: M) -> bool:
        """Queue a message if there is room now."""
        if self._closed or len(self._queue) >= self.capacity:
            return False
        self._put(message)
        return True

    def nudge(self, message: M) -> None:
        """Queue news that can neither wait nor be lost, unless the same is already queued.

        It passes the capacity, so it is only for messages whose variety is bounded elsewhere.
        """
        if not self._closed and message not in self._nudges:
            self._nudges.add(message)
            self._put(message)

    async def receive(self, deadline: float = math.inf) -> list[M]:
        """Everything queued, as one batch. It is empty if the deadline came first."""
        if self._queue:
            await trio.lowlevel.checkpoint()
        elif deadline == math.inf:
            await self._receiver.park()
        else:
            with trio.move_on_at(deadline):
                await self._receiver.park()
        batch = list(self._queue)
        self._queue.clear()
        self._nudges.clear()
        if self._senders:
            self._senders.unpark_all()
        return batch

    def abandon(self) -> None:
        """The actor has crashed: fail what it had taken, and keep the rest for its successor."""
        queued = {message.reply for message in self._queue if isinstance(message, Request)}
        for reply in self._asked - queued:
            reply.fail(Unavailable(f"the {self.name} actor stopped while it had the request"))

    def close(self) -> None:
        self._closed = True
        self._queue.clear()
        self._senders.unpark_all()
        self.abandon()

    def _put(self, message: M) -> None:
        self._queue.append(message)
        if self._receiver:
            self._receiver.unpark()

"""Waiting for a change without polling."""

import math
from collections.abc import Awaitable, Callable

import trio


class Bell:
    """Rung when something may have changed. It carries nothing, so it cannot overflow."""

    def __init__(self, parent: Bell | None = None) -> None:
        self._parent = parent
        self._next: trio.Event | None = None

    def ring(self) -> None:
        if self._next is not None:
            self._next.set()
            self._next = None
        if self._parent:
            self._parent.ring()

    def next_ring(self) -> trio.Event:
        """Take this before looking, and a change made while you look is not missed."""
        if self._next is None:
            self._next = trio.Event()
        return self._next

    async def until[T](self, look: Callable[[], Awaitable[T]], seconds: float = math.inf) -> T:
        """Look after each ring until the result is true. Past the time, return it anyway."""
        deadline = trio.current_time() + seconds
        while True:
            ring = self.next_ring()
            if (result := await look()) or trio.current_time() >= deadline:
                return result
            with trio.move_on_at(deadline):
                await ring.wait()

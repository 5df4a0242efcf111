"""Waiting for a change without polling."""

import math
from collections.abc import Awaitable, Callable
from typing import NoReturn

import trio

from gossip.protocol.errors import Refusal

_REST, _LEAST_REST, _MOST_REST = 20, 0.08, 1.0  # the first is a multiple of what a look took
_RETRY = 2.0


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

    async def follow(self, look: Callable[[], Awaitable[float | None]]) -> NoReturn:
        """Look now and after each ring, resting in proportion so that a flood costs little.

        A look may return a time at which to look again in any case.
        """
        while True:
            ring, began = self.next_ring(), trio.current_time()
            try:
                again = await look() or math.inf
            except Refusal:  # the store is failing, or an actor is restarting
                again = began + _RETRY
            await trio.sleep(
                min(max(_REST * (trio.current_time() - began), _LEAST_REST), _MOST_REST)
            )
            with trio.move_on_at(again):
                await ring.wait()

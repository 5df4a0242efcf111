"""Supervisors: nurseries whose children are declared as data, after Erlang's OTP.

Children start in order and stop in reverse. One that ends is restarted alone, as its class says,
after a back-off. If it uses up its budget the supervisor itself fails, and its parent decides.
"""

import logging
from collections.abc import Awaitable, Callable
from enum import Enum
from typing import Any

import trio
from attrs import define, field, frozen

from gossip.actors.runtime.actor import Actor
from gossip.actors.runtime.mailbox import Mailbox
from gossip.protocol.errors import Refusal

logger = logging.getLogger(__name__)


class Restart(Enum):
    PERMANENT = "permanent"  # always
    TRANSIENT = "transient"  # only after a crash
    TEMPORARY = "temporary"  # never


class GaveUp(Exception):
    """A child crashed more often than its supervisor allows."""


@frozen
class Budget:
    restarts: int = 10
    seconds: float = 30.0
    first_delay: float = 0.01  # doubles with each recent restart
    longest_delay: float = 2.0
    must_start: bool = False  # a child that fails before the supervisor is ready gets no retry


@frozen
class Child:
    name: str
    run: Callable[[Callable[[], None]], Awaitable[None]]  # is given a function to call once ready
    restart: Restart = Restart.PERMANENT
    mailbox: Mailbox[Any] | None = None
    supervisor: Supervisor | None = None

    @classmethod
    def of(
        cls,
        make: Callable[[], Actor[Any]],
        mailbox: Mailbox[Any],
        restart: Restart = Restart.PERMANENT,
    ) -> Child:
        return cls(mailbox.name, lambda ready: make().run(mailbox, ready), restart, mailbox)


@frozen
class Health:
    name: str
    running: bool
    restarts: int
    mailbox: int
    children: list[Health]


@define(eq=False)
class _Slot:
    child: Child
    restarts: int = 0
    error: Exception | None = None
    life: trio.CancelScope | None = None  # across restarts
    attempt: trio.CancelScope | None = None
    ready: trio.Event = field(factory=trio.Event)
    ended: trio.Event = field(factory=trio.Event)


class Supervisor:
    def __init__(self, name: str, *children: Child, budget: Budget | None = None) -> None:
        self.name, self._budget = name, budget or Budget()
        self._slots = dict.fromkeys(_Slot(child) for child in children)
        self._nursery: trio.Nursery | None = None
        self._failure: GaveUp | None = None
        self._failed = trio.Event()

    def as_child(self) -> Child:
        return Child(self.name, self.run, supervisor=self)

    async def run(self, ready: Callable[[], None] = lambda: None) -> None:
        self._failure, self._failed = None, trio.Event()
        async with trio.open_nursery() as nursery:
            try:
                while not self._failure and (slot := self._first_unstarted()):
                    await self._launch(nursery, slot).wait()
                if not self._failure:
                    self._nursery = nursery
                    ready()
                    await self._failed.wait()
            finally:
                self._nursery = None
                with trio.CancelScope(shield=True):
                    for slot in reversed(list(self._slots)):
                        await self._halt(slot)
        assert self._failure
        raise self._failure

    def add(self, child: Child) -> trio.Event:
        """Start a child, now or when the supervisor starts. The event says that it is ready."""
        slot = _Slot(child)
        self._slots[slot] = None
        return self._launch(self._nursery, slot) if self._nursery else slot.ready

    async def remove(self, child: Child) -> None:
        for slot in [slot for slot in self._slots if slot.child is child]:
            self._forget(slot)
            await self._halt(slot)

    async def clear(self) -> None:
        for slot in reversed(list(self._slots)):
            await self.remove(slot.child)

    def crash(self, *path: str) -> None:
        """End a descendant as if it had raised, like Erlang's `exit(Pid, kill)`."""
        slot = next(slot for slot in self._slots if slot.child.name == path[0])
        if path[1:] and slot.child.supervisor:
            slot.child.supervisor.crash(*path[1:])
        elif slot.attempt:
            slot.attempt.cancel()

    def health(self) -> list[Health]:
        return [
            Health(
                slot.child.name,
                slot.attempt is not None,
                slot.restarts,
                len(slot.child.mailbox or ()),
                slot.child.supervisor.health() if slot.child.supervisor else [],
            )
            for slot in self._slots
        ]

    def _first_unstarted(self) -> _Slot | None:
        return next((slot for slot in self._slots if slot.life is None), None)

    def _launch(self, nursery: trio.Nursery, slot: _Slot) -> trio.Event:
        # The shield is what lets children stop one by one, instead of all at once.
        slot.life, slot.ended = trio.CancelScope(shield=True), trio.Event()
        if slot.ready.is_set():
            slot.ready = trio.Event()
        nursery.start_soon(self._keep, slot, slot.life, name=slot.child.name)
        return slot.ready

    async def _halt(self, slot: _Slot) -> None:
        if slot.life:
            slot.life.cancel()
            await slot.ended.wait()
            slot.life = None

    def _forget(self, slot: _Slot) -> None:
        self._slots.pop(slot, None)
        _close(slot.child)

    async def _keep(self, slot: _Slot, life: trio.CancelScope) -> None:
        budget, restart = self._budget, slot.child.restart
        recent: list[float] = []
        with life:
            while True:
                crashed = await self._attempt(slot)
                if restart is Restart.TEMPORARY or (restart is Restart.TRANSIENT and not crashed):
                    self._forget(slot)
                    break
                now = trio.current_time()
                recent = [at for at in recent if at > now - budget.seconds] + [now]
                if len(recent) > budget.restarts or (budget.must_start and not self._nursery):
                    self._failure = GaveUp(f"{self.name}/{slot.child.name} keeps crashing")
                    self._failure.__cause__ = slot.error
                    self._failed.set()
                    break
                await trio.sleep(min(budget.first_delay * 2 ** len(recent), budget.longest_delay))
                slot.restarts += 1
        if restart is Restart.TEMPORARY:
            self._forget(slot)
        slot.ready.set()
        slot.ended.set()

    async def _attempt(self, slot: _Slot) -> bool:
        """Run the child once, and say whether it crashed."""
        try:
            with trio.CancelScope() as slot.attempt:
                await slot.child.run(slot.ready.set)
            return slot.attempt.cancelled_caught
        except Exception as error:
            slot.error = error
            explained = isinstance(error, Refusal)  # and so no bug: it needs no traceback
            logger.error(
                "%s/%s crashed: %s", self.name, slot.child.name, error, exc_info=not explained
            )
            return True
        finally:
            slot.attempt = None
            if slot.child.mailbox is not None:
                slot.child.mailbox.abandon()


def _close(child: Child) -> None:
    if child.mailbox is not None:
        child.mailbox.close()
    for slot in child.supervisor._slots if child.supervisor else ():
        _close(slot.child)

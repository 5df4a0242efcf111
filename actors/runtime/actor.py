"""An actor: private state, a mailbox, and one task that takes its messages in batches."""

import math
from collections.abc import Callable
from typing import ClassVar

import trio

from gossip.actors.runtime.mailbox import Mailbox, Overflow, Request
from gossip.protocol.errors import Refusal


class Actor[M]:
    """A restart makes a new instance, so `start` must rebuild the state from the store."""

    name: ClassVar[str]
    capacity: ClassVar[int] = 1024
    overflow: ClassVar[Overflow] = Overflow.WAIT

    mailbox: Mailbox[M]
    nursery: trio.Nursery  # for tasks that live and die with the actor

    async def start(self) -> None:
        """Runs before the next sibling starts."""

    def stop(self) -> None:
        """Runs however the actor ends."""

    async def handle(self, message: M) -> None:
        raise TypeError(f"the {self.name} actor does not take {type(message).__name__}")

    async def handle_batch(self, batch: list[M]) -> None:
        for message in batch:
            with refusing(message):
                await self.handle(message)

    def deadline(self) -> float:
        """When `on_deadline` should next run, on Trio's clock."""
        return math.inf

    async def on_deadline(self) -> None:
        """Runs after any messages that came before the deadline."""

    async def run(self, mailbox: Mailbox[M], ready: Callable[[], None]) -> None:
        self.mailbox = mailbox
        try:
            async with trio.open_nursery() as self.nursery:
                await self.start()
                ready()
                deadline = self.deadline()
                while True:
                    if batch := await mailbox.receive(deadline):
                        await self.handle_batch(batch)
                    deadline = self.deadline()
                    if deadline != math.inf and trio.current_time() >= deadline:
                        await self.on_deadline()
                        deadline = self.deadline()
        finally:
            self.stop()


class refusing:  # not a generator, as every message passes through one
    """A refusal answers the requests that met it. With nobody to answer, it is a crash."""

    def __init__(self, *messages: object) -> None:
        self._messages = messages

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if not isinstance(error, Refusal):
            return False
        requests = [message for message in self._messages if isinstance(message, Request)]
        for request in requests:
            request.reply.fail(error)
        return bool(requests)

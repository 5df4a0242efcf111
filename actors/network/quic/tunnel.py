"""A port whose datagrams travel by some other means than UDP, such as a relay."""

from collections import deque
from collections.abc import Callable

import trio

from gossip.protocol.addresses import Address

_MAX_QUEUED = 4096  # datagrams; past this the oldest are lost, as in a socket's buffer


class Tunnel:
    """Its owner gives it to the core with `Attach`. `send` must never wait."""

    def __init__(self, kind: str, send: Callable[[list[bytes], Address], None]) -> None:
        self.address: Address = (f"{kind}/", 0)
        self._send = send
        self._queue: deque[tuple[bytes, Address]] = deque(maxlen=_MAX_QUEUED)
        self._arrived = trio.lowlevel.ParkingLot()

    def deliver(self, datagram: bytes, source: Address) -> None:
        self._queue.append((datagram, source))
        self._arrived.unpark_all()

    def send(self, datagrams: list[bytes], to: Address) -> None:
        self._send(datagrams, to)

    async def receive(self) -> list[tuple[bytes, Address]]:
        await trio.lowlevel.checkpoint()
        while not self._queue:
            await self._arrived.park()
        received = list(self._queue)
        self._queue.clear()
        return received

    def close(self) -> None:
        self._queue.clear()

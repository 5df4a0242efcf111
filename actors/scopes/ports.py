"""UDP as the actors see it, so that tests can put many homes on a simulated network."""

from collections.abc import Callable
from typing import Protocol

from gossip.protocol.addresses import Address


class Port(Protocol):
    """What the core needs of a socket. Tests supply a simulated one."""

    address: Address

    def send(self, datagrams: list[bytes], to: Address) -> None: ...
    async def receive(self) -> list[tuple[bytes, Address]]: ...
    def close(self) -> None: ...


type Network = Callable[[Address], Port]  # binds a port, or raises OSError

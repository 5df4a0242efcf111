"""The core's sockets: loopback always, `listen` if it is set, and public ones while needed."""

from collections.abc import Callable
from contextlib import suppress

from gossip.actors.scopes.ports import Network, Port
from gossip.protocol.addresses import Address, is_ipv6, is_loopback, parse_address, show_address
from gossip.protocol.errors import Refusal

EVERYWHERE = ("0.0.0.0", "::")
_PUBLIC_PORTS = range(10_000, 20_000)  # below the loopback ladder, and what systems hand out


class Sockets:
    def __init__(
        self, network: Network, opened: Callable[[Port], None], closing: Callable[[Port], None]
    ) -> None:
        self._network, self._opened, self._closing = network, opened, closing
        self.all: list[Port] = []  # the first is on loopback
        self._on_need: list[Port] = []
        self._number = 0

    def start(self, listen: str, seed: bytes) -> None:
        # The same port after a restart keeps good the addresses that peers and the DHT remember.
        self._number = _PUBLIC_PORTS[int.from_bytes(seed) % len(_PUBLIC_PORTS)]
        if listen:
            host, number = self._bind(parse_address(listen)).address
            if not is_loopback((host, number)):
                self._number = number
            if host == "::":
                self._bind(("0.0.0.0", number))
        self.open_loopback(("127.0.0.1", 0))
        self.all.sort(key=lambda port: (not is_loopback(port.address), is_ipv6(port.address)))

    def towards(self, address: Address) -> Port | None:
        way = is_loopback(address), is_ipv6(address)
        for port in self.all:
            if (is_loopback(port.address), is_ipv6(port.address)) == way:
                return port
        return None

    def is_for_all(self, port: Port) -> bool:
        """Whether every gossip answers there, and not only those that asked to be reached."""
        return port not in self._on_need

    def open_loopback(self, like: Address) -> None:
        if not self.towards(like):
            self._bind(("::1" if is_ipv6(like) else "127.0.0.1", 0))

    def open_public(self) -> list[Port]:
        """One socket for each address family, unless `listen` confines us to one address."""
        public = [port for port in self.all if not is_loopback(port.address)]
        if all(port.address[0] in EVERYWHERE for port in public):
            for host in EVERYWHERE:
                # Our usual port may be taken, and the machine may have no IPv6.
                for number in (public[0].address[1] if public else self._number, 0):
                    if not self.towards((host, 0)):
                        with suppress(Refusal):
                            public.append(port := self._bind((host, number)))
                            self._on_need.append(port)
        return public

    def close_public(self) -> None:
        while self._on_need:
            self._close(self._on_need.pop())

    def close(self) -> None:
        while self.all:
            self._close(self.all[-1])

    def _bind(self, address: Address) -> Port:
        try:
            port = self._network(address)
        except OSError as error:
            raise Refusal(f"cannot listen on {show_address(address)}: {error.strerror}") from None
        self.all.append(port)
        self._opened(port)
        return port

    def _close(self, port: Port) -> None:
        self.all.remove(port)
        self._closing(port)
        port.close()

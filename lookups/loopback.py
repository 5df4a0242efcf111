"""The loopback lookup: a short ladder of ports derived from the secret.

A node takes any free rung, and probes all of them. Whoever holds one answers with its QUIC port.
Nobody is elected, so a rung that falls free is simply taken by the next node to look.
"""

import math
import os
from contextlib import suppress

import trio
from attrs import frozen

from gossip.actors.network.link import LinkDown
from gossip.actors.network.quic.core import Addresses, Core
from gossip.actors.scopes.news import CoreStarted, Found
from gossip.actors.scopes.ports import Port
from gossip.actors.scopes.scopes import Node
from gossip.lookups.lookup import Explain, Lookup, Report
from gossip.protocol import codec
from gossip.protocol.addresses import is_dialable
from gossip.protocol.cipher import Cipher
from gossip.protocol.errors import Malformed

_HOST = "127.0.0.1"
_RUNGS = 6
_PORTS = range(20_000, 32_000)  # below the ports that systems hand out by themselves
_INTERVAL = 8.0
_SOON = 0.5  # after a neighbour goes, since it may have held a rung
_ONLY_HERE = (
    "this gossip does not look beyond this machine; to reach another, "
    "run `gossip invite --public`, or set `listen` there and join with --peer HOST:PORT"
)


@frozen
class _Beacon:
    node: bytes
    port: int
    is_answer: bool


class Loopback(Lookup[CoreStarted | LinkDown | Explain]):
    name = "loopback"
    hears = (CoreStarted, LinkDown)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._cipher = Cipher(node.secret.derive("loopback"), os.urandom)
        seeds = (node.secret.derive("rung", bytes([rung]), 4) for rung in range(_RUNGS))
        self._ladder = [(_HOST, _PORTS[int.from_bytes(seed) % len(_PORTS)]) for seed in seeds]
        self._rung: Port | None = None
        self._spare: Port | None = None  # to probe from, while every rung is taken
        self._quic_port = 0
        self._probe_at = -math.inf

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return True

    async def start(self) -> None:
        await self.handle(CoreStarted())

    def stop(self) -> None:
        for port in filter(None, (self._rung, self._spare)):
            port.close()

    async def handle(self, message: CoreStarted | LinkDown | Explain) -> None:
        if isinstance(message, Explain):
            advice = "" if self.scope.hash.terms.lookups else _ONLY_HERE
            message.reply.give(Report(f"probed {_RUNGS} ports on this machine", advice))
            return
        if isinstance(message, CoreStarted):
            self._quic_port = (await self.scope.home.address(Core).ask(Addresses()))[0][1]
        self._probe_at = min(self._probe_at, trio.current_time() + _SOON)

    def deadline(self) -> float:
        return self._probe_at

    async def on_deadline(self) -> None:
        # Binding comes before probing, so of two nodes that start together one finds the other.
        for address in self._ladder:
            with suppress(OSError):
                self._rung = self._rung or self._open(address)
        if not self._rung:
            self._spare = self._spare or self._open((_HOST, 0))
        port, probe = self._rung or self._spare, self._beacon(is_answer=False)
        assert port
        for address in self._ladder:
            if address != port.address:
                port.send([probe], address)
        self._probe_at = trio.current_time() + _INTERVAL

    def _open(self, address: tuple[str, int]) -> Port:
        port = self.scope.home.network(address)
        self.nursery.start_soon(self._listen, port)
        return port

    def _beacon(self, is_answer: bool) -> bytes:
        return self._cipher.seal(codec.encode(_Beacon(self.scope.id, self._quic_port, is_answer)))

    async def _listen(self, port: Port) -> None:
        while True:
            for data, source in await port.receive():
                with suppress(Malformed):
                    beacon = codec.decode(_Beacon, self._cipher.open(data))
                    if not beacon.is_answer:
                        port.send([self._beacon(is_answer=True)], source)
                    elif is_dialable(address := (_HOST, beacon.port)):
                        self.scope.announce(Found(address, beacon.node))

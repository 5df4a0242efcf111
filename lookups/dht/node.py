"""The home's one DHT node. It speaks through the QUIC core's sockets, so what the DHT learns of
our address is the very port that a NAT has opened for QUIC."""

import math
import os
import socket
from collections.abc import Callable
from contextlib import suppress

import trio
from attrs import field, frozen

from gossip.actors.network.quic.core import Core, SendStray, Strays
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.news import CoreStarted
from gossip.actors.scopes.scopes import Home, ScopedActor
from gossip.actors.store import dht as stored
from gossip.lookups.interfaces import Moved
from gossip.protocol.addresses import Address, is_dialable, is_ipv6, parse_address
from gossip.protocol.cipher import derive
from gossip.protocol.errors import Refusal
lazy from gossip.protocol.dht.krpc import Contact
lazy from gossip.protocol.dht.node import Dht

_PUBLIC_BOOTSTRAP = [
    "dht.transmissionbt.com:6881",
    "dht.libtorrent.org:25401",
    "router.bittorrent.com:6881",
    "router.utorrent.com:6881",
]
_RESOLVE_AGAIN = 30.0
_FIRST_SAVE, _SAVE = 5.0, 600.0
_SAVED_NODES = 128


def _addresses(_: object, __: object, texts: list[str]) -> None:
    for text in texts:
        parse_address(text)


@frozen
class DhtSettings:
    dht_bootstrap: list[str] = field(factory=_PUBLIC_BOOTSTRAP.copy, validator=_addresses)


@frozen
class MainlineStarted:
    """It is new, and watches no key."""


@frozen(eq=False)
class Watch:
    """Announce under these keys, and tell `take` who else does. With no keys, stop."""

    take: Callable[[Address], None]
    keys: frozenset[bytes]
    eager: bool = False


@frozen
class Standing:
    routers: int  # bootstrap addresses
    nodes: int  # that have answered
    holders: int  # of our announcement
    seen_as: list[Address]
    symmetric: bool
    searching: bool


@frozen(eq=False)
class Inspect(Request[Standing]):
    keys: frozenset[bytes]


@frozen
class Reflected:
    """The DHT sees this machine at a new address."""


@frozen
class Searched:
    """The search for some key has ended."""


@frozen
class _Datagram:
    data: bytes
    source: Address


@frozen(eq=False)
class _Resolved:
    routers: list[Address]


type _Message = Watch | Inspect | CoreStarted | Moved | _Datagram | _Resolved


class Mainline(ScopedActor[Home, _Message]):
    name = "mainline"
    hears = (CoreStarted, Moved)

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._core = home.address(Core)
        self._bootstrap = home.config.of(DhtSettings).dht_bootstrap
        self._families: list[Dht] = []  # IPv4, then IPv6
        self._watches: dict[Callable[[Address], None], Watch] = {}
        self._routers: list[Address] = []
        self._resolving = True  # until there is a bootstrap address, or surely none
        self._seen_as: list[Address] = []
        self._searching: set[bytes] = set()
        self._resolve_at = -math.inf
        self._save_at = trio.current_time() + _FIRST_SAVE

    async def start(self) -> None:
        seed = await self.scope.transact(lambda db: derive(db.key, "dht"))
        rows = await self.scope.transact(stored.remembered, " ".join(self._bootstrap))
        self._families = [Dht(ipv6, seed, os.urandom) for ipv6 in (False, True)]
        for dht in self._families:
            dht.handle_starts(map(Contact._make, rows), [])
        self.scope.announce(MainlineStarted())

    async def handle_batch(self, batch: list[_Message]) -> None:
        await super().handle_batch(batch)
        self._drive()

    async def handle(self, message: _Message) -> None:
        match message:
            case _Datagram(data, source):
                self._families[is_ipv6(source)].handle_datagram(data, source, trio.current_time())
            case Watch(take, keys) if keys:
                self._watches[take] = message
                self._rewatch()
            case Watch(take):
                self._watches.pop(take, None)
                self._rewatch()
            case _Resolved(routers):
                self._routers, self._resolving = routers, False
                self._resolve_at = math.inf if routers else trio.current_time() + _RESOLVE_AGAIN
                for dht in self._families:
                    dht.handle_starts([], routers)
            case Inspect(keys):
                message.reply.give(self._standing(keys))
            case CoreStarted() | Moved():
                self._resolve_at = -math.inf
                self._rewatch()
                for dht in self._families:
                    dht.handle_moved()

    def deadline(self) -> float:
        if not self._watches:
            return math.inf
        return min(self._resolve_at, self._save_at, *(d.poll_deadline() for d in self._families))

    async def on_deadline(self) -> None:
        now = trio.current_time()
        if now >= self._resolve_at:
            self._resolve_at = math.inf
            self.nursery.start_soon(self._resolve)
        self._drive()
        if now >= self._save_at:
            self._save_at = now + (_SAVE if await self._save() else _RESOLVE_AGAIN)

    def _rewatch(self) -> None:
        self._core.nudge(Strays(self._take if self._watches else None))
        wanted = {key: watch.eager for watch in self._watches.values() for key in watch.keys}
        self._searching |= wanted.keys()
        for dht in self._families:
            dht.handle_wanted(wanted)

    def _take(self, data: bytes, source: Address) -> None:
        self.mailbox.offer(_Datagram(data, source))

    def _drive(self) -> None:
        for dht in self._families:
            for address, datagram in dht.poll_transmit(trio.current_time()):
                self._core.offer(SendStray(datagram, address))
            for key, address in dht.poll_sightings():
                for watch in self._watches.values():
                    if key in watch.keys:
                        watch.take(address)
        seen_as = [seen for dht in self._families if (seen := dht.mirror.address)]
        if seen_as != self._seen_as:
            self._seen_as = seen_as
            self.scope.announce(Reflected())
        keys = {key for watch in self._watches.values() for key in watch.keys}
        before, self._searching = self._searching, set(filter(self._is_searching, keys))
        if before - self._searching:
            self.scope.announce(Searched())

    def _is_searching(self, key: bytes) -> bool:
        """One family's arrival ends it, since the other may have no route at all."""
        done = [dht for dht in self._families if not dht.is_searching(key)]
        if any(dht.holders(key) for dht in done):
            return False
        return self._resolving or len(done) < len(self._families)

    def _standing(self, keys: frozenset[bytes]) -> Standing:
        families = self._families
        return Standing(
            len(self._routers),
            sum(len(dht.table) for dht in families),
            max((sum(dht.holders(key) for dht in families) for key in keys), default=0),
            self._seen_as,
            any(dht.mirror.host and not dht.mirror.address for dht in families),
            any(map(self._is_searching, keys)),
        )

    async def _resolve(self) -> None:
        routers: list[Address] = []

        async def resolve(host: str, port: int) -> None:
            with suppress(OSError, UnicodeError):
                found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
                routers.extend(filter(is_dialable, [(str(at[0]), port) for *_, at in found]))
                self.mailbox.nudge(_Resolved(list(routers)))  # a slow name holds up no other

        async with trio.open_nursery() as nursery:
            for text in self._bootstrap:
                nursery.start_soon(resolve, *parse_address(text))
        if not routers:
            self.mailbox.nudge(_Resolved([]))

    async def _save(self) -> bool:
        nodes: list[stored.Row] = [
            node for dht in self._families for node in dht.table.closest(dht.table.id, _SAVED_NODES)
        ]
        if nodes:
            with suppress(Refusal):  # a full disk costs only a slower start
                await self.scope.transact(stored.remember, " ".join(self._bootstrap), nodes)
        return bool(nodes)

"""The home's one mDNS responder and browser: zeroconf, which has threads of its own.

Each address family has its own `Zeroconf`. Given both, one would open a dual-stack socket, on which
macOS refuses to join IPv4's multicast group, and would say nothing of that.
"""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import trio
from attrs import frozen
lazy from zeroconf import ServiceInfo, ServiceListener, Zeroconf

from gossip.actors.runtime.bell import Bell
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Home, ScopedActor
from gossip.lookups.interfaces import Interface, Moved, interfaces
from gossip.lookups.lookup import Report
from gossip.lookups.mdns import trouble
from gossip.protocol.addresses import Address

SERVICE = "_gossip._udp.local."
_RESOLVE_MS = 3000
_MAX_HEARD = 1024
_ASK_AGAIN = 60.0  # zeroconf asks only as it starts, and so would miss a network that heals later
_PROBE_AGAIN = 5.0  # while sends are refused: macOS refuses them until its user has answered
_ECHO_TIME = 4.0  # our own record comes back in milliseconds, where multicast works


@frozen
class MulticastStarted:
    """It is new, and publishes nothing."""


@frozen
class Record:
    instance: str
    text: bytes
    addresses: tuple[Address, ...]


@frozen(eq=False)
class Publish:
    """Publish a record, and give `take` those of others whose instance name `fits`."""

    record: Record
    fits: Callable[[str], bool]
    take: Callable[[Record], None]


@frozen(eq=False)
class Withdraw:
    take: Callable[[Record], None]


@frozen(eq=False)
class Trouble(Request[Report | None]):
    """Why multicast cannot work here, if it cannot."""

    wait: bool = False  # for a record that has just been published to come back


type _Browser = Zeroconf  # attrs reads annotations, and would load the library for a bare name


@frozen
class _Changed:
    zeroconf: _Browser
    instance: str
    gone: bool


type _Message = Publish | Withdraw | Trouble | Moved | _Changed


class Multicast(ScopedActor[Home, _Message]):
    name = "multicast"
    hears = (Moved,)

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._zeroconfs: list[Zeroconf] = []
        self._trouble: Report | None = None
        self._echo_due = math.inf  # by when a record should be heard, if only our own
        self._echoed = Bell()
        self._ask_at = math.inf
        self._published: dict[Callable[[Record], None], Publish] = {}
        self._heard: dict[tuple[Zeroconf, str], None] = {}  # instance names, the oldest first
        self._resolving: set[tuple[Zeroconf, str]] = set()
        self._threads = trio.CapacityLimiter(16)

    async def start(self) -> None:
        self.nursery.start_soon(self._close_at_the_end)
        self.scope.announce(MulticastStarted())

    async def handle(self, message: _Message) -> None:
        match message:
            case Publish(_, _, take):
                self._unregister(take)
                self._published[take] = message
                await self._open()
                self._register(message)
            case Withdraw(take):
                self._unregister(take)
                if not self._published:
                    await self._close()
            case Moved():
                await self._start_afresh()
            case _Changed(zeroconf, instance, gone) if zeroconf in self._zeroconfs:
                self._echo_due = math.inf  # whoever's record it is, multicast arrives
                self._echoed.ring()
                self._heard.pop((zeroconf, instance), None)
                if not gone:
                    self._heard[zeroconf, instance] = None
                    self._look_into(zeroconf, instance)
                if len(self._heard) > _MAX_HEARD:
                    del self._heard[next(iter(self._heard))]
            case Trouble():
                self.nursery.start_soon(self._diagnose, message)

    def deadline(self) -> float:
        return self._ask_at if self._zeroconfs else math.inf

    async def on_deadline(self) -> None:
        was_refused = self._trouble
        self._probe(interfaces())
        if was_refused and not self._trouble:
            await self._start_afresh()
        elif not was_refused:
            for zeroconf in self._zeroconfs:
                for listener in list(zeroconf.browsers):
                    await self._in_thread(partial(zeroconf.add_service_listener, SERVICE, listener))

    def _probe(self, present: list[Interface]) -> None:
        self._trouble = trouble.refusal(present)
        self._ask_at = trio.current_time() + (_PROBE_AGAIN if self._trouble else _ASK_AGAIN)

    async def _diagnose(self, request: Trouble) -> None:
        async def is_known() -> bool:
            return bool(self._trouble) or self._echo_due == math.inf

        await self._echoed.until(is_known, request.wait and self._echo_due - trio.current_time())
        is_deaf = trio.current_time() >= self._echo_due
        request.reply.give(self._trouble or (trouble.DEAF if is_deaf else None))

    async def _start_afresh(self) -> None:
        """Each lookup then publishes again, with its new addresses."""
        self._published.clear()
        await self._close()
        self.scope.announce(MulticastStarted())

    async def _open(self) -> None:
        if self._zeroconfs:
            return
        present = interfaces()
        token = trio.lowlevel.current_trio_token()

        def heard(change: _Changed) -> None:
            token.run_sync_soon(self.mailbox.offer, change)

        self._trouble = trouble.OFFLINE
        for version in (6, 4):
            if hosts := {at.index: at.host for at in present if at.address.version == version}:
                try:
                    opened = await trio.to_thread.run_sync(_browse, list(hosts.values()), heard)
                    self._zeroconfs.append(opened)
                except (OSError, RuntimeError) as error:
                    self._trouble = trouble.port_taken(error)
        if self._zeroconfs:
            self._echo_due = trio.current_time() + _ECHO_TIME
            self._probe(present)

    async def _close(self) -> None:
        closing, self._zeroconfs = self._zeroconfs, []
        self._heard.clear()
        with trio.CancelScope(shield=True):
            async with trio.open_nursery() as nursery:
                for zeroconf in closing:
                    nursery.start_soon(trio.to_thread.run_sync, zeroconf.close)

    async def _close_at_the_end(self) -> None:
        try:
            await trio.sleep_forever()
        finally:
            await self._close()

    def _register(self, publish: Publish) -> None:
        for zeroconf in self._zeroconfs:
            # The name is random, so there is no need to probe for a conflict first.
            info = _service(publish.record)
            self._soon(partial(zeroconf.register_service, info, cooperating_responders=True))
        for zeroconf, instance in self._heard:
            self._look_into(zeroconf, instance)

    def _unregister(self, take: Callable[[Record], None]) -> None:
        if (old := self._published.pop(take, None)) and self._published:
            for zeroconf in self._zeroconfs:
                self._soon(partial(zeroconf.unregister_service, _service(old.record)))

    def _soon(self, job: Callable[[], object]) -> None:
        self.nursery.start_soon(self._in_thread, job)

    async def _in_thread(self, job: Callable[[], object]) -> None:
        """These calls take a while, and zeroconf may be closed under them."""
        with suppress(Exception):
            await trio.to_thread.run_sync(job, abandon_on_cancel=True, limiter=self._threads)

    def _look_into(self, zeroconf: Zeroconf, instance: str) -> None:
        wanted = any(publish.fits(instance) for publish in self._published.values())
        if wanted and (zeroconf, instance) not in self._resolving:
            if len(self._resolving) < _MAX_HEARD:
                self._resolving.add((zeroconf, instance))
                self.nursery.start_soon(self._resolve, zeroconf, instance)

    async def _resolve(self, zeroconf: Zeroconf, instance: str) -> None:
        found: list[ServiceInfo | None] = []
        ask = partial(zeroconf.get_service_info, SERVICE, f"{instance}.{SERVICE}", _RESOLVE_MS)
        await self._in_thread(lambda: found.append(ask()))
        self._resolving.discard((zeroconf, instance))
        for info in filter(None, found):
            addresses = tuple((host, info.port or 0) for host in info.parsed_addresses())
            record = Record(instance, info.properties.get(b"n") or b"", addresses)
            for publish in self._published.values():
                if publish.fits(instance):
                    publish.take(record)


def _browse(hosts: list[str], heard: Callable[[_Changed], None]) -> Zeroconf:
    class Listener(ServiceListener):
        def add_service(self, zc: Zeroconf, type_: str, name: str, gone: bool = False) -> None:
            heard(_Changed(zc, name.partition(".")[0], gone))

        def update_service(self, zc: Zeroconf, type_: str, name: str) -> None:
            self.add_service(zc, type_, name)

        def remove_service(self, zc: Zeroconf, type_: str, name: str) -> None:
            self.add_service(zc, type_, name, gone=True)

    # It warns, with a traceback, of every send from an address that has just gone.
    logging.getLogger("zeroconf").setLevel(logging.ERROR)
    zeroconf = Zeroconf(hosts)
    zeroconf.add_service_listener(SERVICE, Listener())
    return zeroconf


def _service(record: Record) -> ServiceInfo:
    port = record.addresses[0][1] if record.addresses else 0
    return ServiceInfo(
        SERVICE,
        f"{record.instance}.{SERVICE}",
        port,
        properties={b"n": record.text},
        server=f"{record.instance}.local.",  # rather than the machine's own name
        parsed_addresses=[host for host, same in record.addresses if same == port],
    )

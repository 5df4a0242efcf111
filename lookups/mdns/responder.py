"""The home's one mDNS responder and browser: zeroconf, which has a thread of its own."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import trio
from attrs import frozen
lazy from zeroconf import ServiceInfo, ServiceListener, Zeroconf

from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Home, ScopedActor
from gossip.lookups.interfaces import Interface, Moved, interfaces
from gossip.protocol.addresses import Address

SERVICE = "_gossip._udp.local."
_RESOLVE_MS = 3000
_MAX_HEARD = 1024
_ASK_AGAIN = 60.0  # zeroconf asks only as it starts, and so would miss a network that heals later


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
class Trouble(Request[str]):
    """Why multicast cannot work here, if it cannot."""


@frozen
class _Changed:
    instance: str
    gone: bool


type _Message = Publish | Withdraw | Trouble | Moved | _Changed


class Multicast(ScopedActor[Home, _Message]):
    name = "multicast"
    hears = (Moved,)

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._zeroconf: Zeroconf | None = None
        self._trouble = ""
        self._ask_at = math.inf
        self._published: dict[Callable[[Record], None], Publish] = {}
        self._heard: dict[str, None] = {}  # instance names, the oldest first
        self._resolving: set[str] = set()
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
            case Moved():  # start afresh, and have each lookup publish its new addresses
                self._published.clear()
                await self._close()
                self.scope.announce(MulticastStarted())
            case _Changed(instance, gone):
                self._heard.pop(instance, None)
                if not gone:
                    self._heard[instance] = None
                    self._look_into(instance)
                if len(self._heard) > _MAX_HEARD:
                    del self._heard[next(iter(self._heard))]
            case Trouble():
                message.reply.give(self._trouble)

    def deadline(self) -> float:
        return self._ask_at if self._zeroconf else math.inf

    async def on_deadline(self) -> None:
        self._ask_at = trio.current_time() + _ASK_AGAIN
        if zeroconf := self._zeroconf:
            for listener in list(zeroconf.browsers):
                await self._in_thread(partial(zeroconf.add_service_listener, SERVICE, listener))

    async def _open(self) -> None:
        if self._zeroconf:
            return
        if not (present := interfaces()):
            self._trouble = "this machine has no network interface with an address"
            return
        self._ask_at = trio.current_time() + _ASK_AGAIN
        token = trio.lowlevel.current_trio_token()

        def heard(change: _Changed) -> None:
            token.run_sync_soon(self.mailbox.offer, change)

        try:
            self._zeroconf, self._trouble = (
                await trio.to_thread.run_sync(_browse, present, heard),
                "",
            )
        except (OSError, RuntimeError) as error:
            self._trouble = f"cannot use the mDNS port: {error}"

    async def _close(self) -> None:
        zeroconf, self._zeroconf = self._zeroconf, None
        self._heard.clear()
        if zeroconf:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(zeroconf.close)

    async def _close_at_the_end(self) -> None:
        try:
            await trio.sleep_forever()
        finally:
            await self._close()

    def _register(self, publish: Publish) -> None:
        if zeroconf := self._zeroconf:
            # The name is random, so there is no need to probe for a conflict first.
            info = _service(publish.record)
            self._soon(partial(zeroconf.register_service, info, cooperating_responders=True))
            for instance in self._heard:
                self._look_into(instance)

    def _unregister(self, take: Callable[[Record], None]) -> None:
        if (old := self._published.pop(take, None)) and self._zeroconf and self._published:
            self._soon(partial(self._zeroconf.unregister_service, _service(old.record)))

    def _soon(self, job: Callable[[], object]) -> None:
        self.nursery.start_soon(self._in_thread, job)

    async def _in_thread(self, job: Callable[[], object]) -> None:
        """These calls take a while, and zeroconf may be closed under them."""
        with suppress(Exception):
            await trio.to_thread.run_sync(job, abandon_on_cancel=True, limiter=self._threads)

    def _look_into(self, instance: str) -> None:
        wanted = any(publish.fits(instance) for publish in self._published.values())
        if wanted and self._zeroconf and instance not in self._resolving:
            if len(self._resolving) < _MAX_HEARD:
                self._resolving.add(instance)
                self.nursery.start_soon(self._resolve, self._zeroconf, instance)

    async def _resolve(self, zeroconf: Zeroconf, instance: str) -> None:
        found: list[ServiceInfo | None] = []
        ask = partial(zeroconf.get_service_info, SERVICE, f"{instance}.{SERVICE}", _RESOLVE_MS)
        await self._in_thread(lambda: found.append(ask()))
        self._resolving.discard(instance)
        for info in filter(None, found):
            addresses = tuple((host, info.port or 0) for host in info.parsed_addresses())
            record = Record(instance, info.properties.get(b"n") or b"", addresses)
            for publish in self._published.values():
                if publish.fits(instance):
                    publish.take(record)


def _browse(present: list[Interface], heard: Callable[[_Changed], None]) -> Zeroconf:
    class Listener(ServiceListener):
        def add_service(self, zc: Zeroconf, type_: str, name: str, gone: bool = False) -> None:
            heard(_Changed(name.partition(".")[0], gone))

        def update_service(self, zc: Zeroconf, type_: str, name: str) -> None:
            self.add_service(zc, type_, name)

        def remove_service(self, zc: Zeroconf, type_: str, name: str) -> None:
            self.add_service(zc, type_, name, gone=True)

    # It warns, with a traceback, of every send from an address that has just gone.
    logging.getLogger("zeroconf").setLevel(logging.ERROR)
    one_each = {(mine.index, mine.address.version): mine.host for mine in present}
    zeroconf = Zeroconf(list(one_each.values()))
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

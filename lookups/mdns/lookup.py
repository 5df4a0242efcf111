"""The mDNS lookup. A record's name is a nonce and its keyed hash, and its text is encrypted.

So an onlooker learns neither the gossip's name nor which records belong together.
"""

import hmac
import os
from contextlib import suppress

from gossip.actors.network.quic.core import Conceal, Core
from gossip.actors.scopes.news import CoreStarted, Found, Reachable
from gossip.actors.scopes.scopes import Node
from gossip.actors.scopes.search import AwaitSearch, Searcher
from gossip.lookups.interfaces import expose, interfaces
from gossip.lookups.lookup import Explain, Lookup, Report
from gossip.lookups.mdns.responder import (
    Multicast,
    MulticastStarted,
    Publish,
    Record,
    Trouble,
    Withdraw,
)
from gossip.protocol.addresses import Address, is_dialable, is_ipv6, remoteness
from gossip.protocol.cipher import Cipher
from gossip.protocol.errors import Malformed, Refusal

_NONCE = 16  # hex digits
_MAX_DIALS = 4  # for one record
_MAX_COUNTED = 1000


def nearby(addresses: tuple[Address, ...]) -> list[Address]:
    """Those on a network of ours, IPv4 first. Failing that, the private ones.

    Another machine may list an address that is also ours, such as that of a container bridge.
    """
    mine = interfaces()
    own = {interface.host for interface in mine}
    others = sorted((a for a in addresses if is_dialable(a) and a[0] not in own), key=is_ipv6)
    on_link = [a for a in others if any(interface.reaches(a[0]) for interface in mine)]
    return on_link or [a for a in others if remoteness(a) == 1]


type _Message = Explain | AwaitSearch | Record | CoreStarted | MulticastStarted


class Mdns(Lookup[_Message], Searcher):
    name = "mdns"
    hears = (CoreStarted, MulticastStarted)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._multicast = node.home.need(Multicast)
        self._cipher = Cipher(node.secret.derive("mdns"), os.urandom)
        self._record = Record("", b"", ())
        self._seen: set[bytes] = set()

    async def start(self) -> None:
        addresses = tuple(await expose(self.scope, self.name))
        # A fresh name each time, so that no cache mixes old addresses with new.
        instance = self._instance(os.urandom(_NONCE // 2).hex())
        self._record = Record(instance, self._cipher.seal(self.scope.id), addresses)
        self._multicast.nudge(Publish(self._record, self._fits, self._take))
        for address in addresses:
            self.scope.announce(Reachable(address))

    def stop(self) -> None:
        self._multicast.nudge(Withdraw(self._take))
        self.scope.home.address(Core).nudge(Conceal(self.scope.realm, self.name))

    async def handle(self, message: _Message) -> None:
        match message:
            case Record(_, text, addresses):
                with suppress(Malformed):
                    if (node := self._cipher.open(text)) != self.scope.id:
                        if len(self._seen) < _MAX_COUNTED:
                            self._seen.add(node)
                        for address in nearby(addresses)[:_MAX_DIALS]:
                            self.scope.announce(Found(address, node))
            case CoreStarted() | MulticastStarted():
                await self.start()
            case Explain():
                trouble = await self._multicast.ask(Trouble())
                message.reply.give(trouble or self._report())
            case AwaitSearch():
                self.nursery.start_soon(self._await_echo, message)

    async def _await_echo(self, request: AwaitSearch) -> None:
        with suppress(Refusal):
            await self._multicast.ask(Trouble(wait=True))
        request.reply.give(None)

    def _instance(self, nonce: str) -> str:
        return nonce + self.scope.secret.derive("mdns name", nonce.encode(), 8).hex()

    def _fits(self, instance: str) -> bool:
        genuine = hmac.compare_digest(instance.encode(), self._instance(instance[:_NONCE]).encode())
        return genuine and instance != self._record.instance

    def _take(self, record: Record) -> None:
        self.mailbox.offer(record)

    def _report(self) -> Report:
        hosts = ", ".join(host for host, _ in self._record.addresses[:4])
        tried = f"asked on {hosts}; {len(self._seen)} answered"
        if self._seen:
            return Report(tried, "a member was seen on this network; let UDP through its firewall")
        return Report(tried, "mDNS needs both on one network, and guest Wi-Fi and VPNs block it")

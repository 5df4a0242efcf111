"""This machine's own addresses, and an actor that announces when they change."""

import socket
import sys
from contextlib import suppress
from ipaddress import IPv4Interface, IPv6Interface, ip_address, ip_interface

import trio
from attrs import frozen
lazy import ifaddr

from gossip.actors.network.quic.core import Core, Expose
from gossip.actors.network.quic.sockets import EVERYWHERE
from gossip.actors.scopes.scopes import Home, Node, ScopedActor
from gossip.protocol.addresses import Address, is_ipv6

_SETTLE = 0.3  # a new address comes with its routes, in a burst of notices
_ADDRESS_NOTICES = 0x10 | 0x100  # RTMGRP_IPV4_IFADDR and RTMGRP_IPV6_IFADDR


@frozen
class Moved:
    """This machine's addresses have changed."""


@frozen
class Interface:
    index: int
    address: IPv4Interface | IPv6Interface

    @property
    def host(self) -> str:
        return str(self.address.ip)

    def reaches(self, host: str) -> bool:
        return ip_address(host) in self.address.network


def interfaces() -> list[Interface]:
    """Not loopback, nor IPv6's link-local addresses, which mean nothing without their link."""
    found = []
    for adapter in ifaddr.get_adapters():
        for ip in adapter.ips:
            host = ip.ip if isinstance(ip.ip, str) else ip.ip[0]
            address = ip_interface(f"{host}/{ip.network_prefix}")
            if not address.is_loopback and not (address.version == 6 and address.is_link_local):
                found.append(Interface(adapter.index or 0, address))
    return found


async def expose(node: Node, by: str) -> list[Address]:
    """Let other machines dial a node, and say where. Again after `Moved` or `CoreStarted`."""
    node.home.need(Watcher)
    sockets = await node.home.address(Core).ask(Expose(node.realm, by))
    return [
        (mine.host, port)
        for mine in interfaces()
        for host, port in sockets
        if host == mine.host
        or (host in EVERYWHERE and is_ipv6((host, port)) == (mine.address.version == 6))
    ]


def _open_notices() -> socket.socket:
    if sys.platform == "linux":
        notices = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        notices.bind((0, _ADDRESS_NOTICES))
    else:
        notices = socket.socket(socket.AF_ROUTE, socket.SOCK_RAW)
    return notices


class Watcher(ScopedActor[Home, None]):
    """It sleeps on the kernel's routing socket, so watching costs nothing while nothing changes."""

    name = "interfaces"

    async def start(self) -> None:
        self.nursery.start_soon(self._watch)

    async def _watch(self) -> None:
        try:
            notices = _open_notices()
        except OSError:
            return  # a sandbox forbids it; links and lookups still recover on their own timers
        with notices:
            notices.setblocking(False)
            known = interfaces()
            while True:
                await trio.lowlevel.wait_readable(notices)
                await trio.sleep(_SETTLE)
                with suppress(OSError):
                    while notices.recv(1 << 16):
                        pass
                if (now := interfaces()) != known:
                    known = now
                    self.scope.announce(Moved())

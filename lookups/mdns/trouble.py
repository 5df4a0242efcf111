"""Why mDNS does not work. zeroconf keeps its errors to itself, so we try a send of our own."""

import errno
import socket

lazy import psutil

from gossip.actors.network.quic.udp import UNREACHABLE_ADVICE
from gossip.lookups.interfaces import Interface
from gossip.lookups.lookup import Report

_GROUP = ("224.0.0.251", 5353)
_EMPTY_QUERY = bytes(12)
_FIREWALL_ADVICE = "let UDP port 5353 through this machine's firewall"

OFFLINE = Report(
    "this machine has no network interface with an address",
    "connect to a network; mDNS then starts by itself",
    working=False,
)
DEAF = Report("hears no multicast, not even its own", _FIREWALL_ADVICE, working=False)


def port_taken(error: Exception) -> Report:
    advice = "have the program that holds UDP port 5353 share it, then run `gossip stop`"
    return Report(f"cannot use the mDNS port: {error}", advice, working=False)


def refusal(present: list[Interface]) -> Report | None:
    """A report, if the system refuses multicast on every local network. A VPN is not one."""
    links = psutil.net_if_stats()
    local = {
        index
        for index, name in socket.if_nameindex()
        if name in links and "broadcast" in links[name].flags
    }
    errors = [_send(at.host) for at in present if at.address.version == 4 and at.index in local]
    if not all(errors) or not (error := next(iter(errors), None)):
        return None
    advice = UNREACHABLE_ADVICE if error.errno == errno.EHOSTUNREACH else _FIREWALL_ADVICE
    return Report(f"the system refuses to send multicast: {error.strerror}", advice, working=False)


def _send(host: str) -> OSError | None:
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(host))
            probe.sendto(_EMPTY_QUERY, _GROUP)
    except OSError as error:
        return error
    return None

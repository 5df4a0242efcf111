"""UDP sockets that move datagrams in batches, with segmentation offload where the OS has it."""

import errno
import socket
import sys
from contextlib import suppress
from itertools import groupby

import trio

from gossip.protocol.addresses import Address, remoteness

# macOS denies a program the local network by failing its sends with EHOSTUNREACH (Apple's TN3179).
UNREACHABLE_ADVICE = (
    "on macOS, allow your terminal or editor in System Settings > Privacy & Security > Local "
    "Network, then run `gossip stop`; elsewhere, check the routes and the firewall"
)
_LINUX = sys.platform == "linux"
_UDP_SEGMENT, _UDP_GRO = 103, 104  # from linux/udp.h; the socket module lacks them
# Never fragment, so that MTU probes mean something: (level, option, value) by address family.
_DONT_FRAGMENT = frozendict(
    {
        socket.AF_INET: (socket.IPPROTO_IP, 10, 3) if _LINUX else (socket.IPPROTO_IP, 28, 1),
        socket.AF_INET6: (socket.IPPROTO_IPV6, 23, 3) if _LINUX else (socket.IPPROTO_IPV6, 62, 1),
    }
)
_BUFFER = 4 << 20
_MAX_PAYLOAD = 65_500
_MAX_SEGMENTS = 64  # the kernel's limit
_MAX_READS = 16  # in one batch, so that acknowledgements and other actors get their turn


class Udp:
    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self.address: Address = sock.getsockname()[:2]
        self.unreachable = ""  # a host on a private network to which the last send failed
        self._offload = _LINUX
        options = [
            (socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER),
            (socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER),
            _DONT_FRAGMENT[sock.family],
            *([(socket.IPPROTO_UDP, _UDP_GRO, 1)] if _LINUX else []),
        ]
        for option in options:
            with suppress(OSError):
                sock.setsockopt(*option)

    @classmethod
    def bind(cls, address: Address) -> Udp:
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        sock = socket.socket(family, socket.SOCK_DGRAM)
        try:
            if family == socket.AF_INET6:  # IPv4 has a socket of its own, on the same port
                sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            sock.bind(address)
        except OSError:
            sock.close()
            raise
        sock.setblocking(False)
        return cls(sock)

    def send(self, datagrams: list[bytes], to: Address) -> None:
        """Never waits. What the OS will not take is lost, as it might be further on."""
        for size, same in groupby(datagrams, len):
            run = list(same)
            step = max(1, min(_MAX_SEGMENTS, _MAX_PAYLOAD // size)) if self._offload else 1
            for at in range(0, len(run), step):
                self._send(run[at : at + step], size, to)

    async def receive(self) -> list[tuple[bytes, Address]]:
        await trio.lowlevel.wait_readable(self._socket)
        received = []
        with suppress(OSError):
            for _ in range(_MAX_READS):
                data, control, _, source = self._socket.recvmsg(65536, 64)
                source = source[:2]
                size = int.from_bytes(control[0][2], sys.byteorder) if control else 65536
                received += [(data[at : at + size], source) for at in range(0, len(data), size)]
        return received

    def close(self) -> None:
        trio.lowlevel.notify_closing(self._socket)
        self._socket.close()

    def _send(self, run: list[bytes], size: int, to: Address) -> None:
        try:
            if len(run) == 1:
                self._socket.sendto(run[0], to)
            else:
                segment = (socket.IPPROTO_UDP, _UDP_SEGMENT, size.to_bytes(2, sys.byteorder))
                self._socket.sendmsg(run, [segment], 0, to)
        except OSError as error:
            if len(run) > 1 and error.errno in (errno.EIO, errno.EINVAL, errno.ENOPROTOOPT):
                self._offload = False  # this kernel or device cannot segment
                self.send(run, to)
            elif error.errno == errno.EHOSTUNREACH and remoteness(to) == 1:
                self.unreachable = to[0]
        else:
            if to[0] == self.unreachable:
                self.unreachable = ""

"""With this folder on PYTHONPATH, sockets lack what only Linux has, and refuse what macOS refuses.

While the file that DENY_LOCAL_NETWORK names exists, the user has not allowed the local network.
"""

import errno
import ipaddress
import os
import socket

_UDP_GRO, _MAX_SOCKET_PATH = 104, 103


def _refuse(code):
    raise OSError(code, os.strerror(code))


def _check_allowed(address):
    ip = ipaddress.ip_address(address[0])
    is_local = ip.is_multicast or (ip.is_private and not ip.is_loopback)
    if is_local and os.path.exists(os.environ.get("DENY_LOCAL_NETWORK", "")):
        _refuse(errno.EHOSTUNREACH)


def _setsockopt(self, level, option, *value):
    joins_ipv4_group = (level, option) == (socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP)
    if joins_ipv4_group and self.family == socket.AF_INET6:
        _refuse(errno.EINVAL)
    if (level, option) == (socket.IPPROTO_UDP, _UDP_GRO):
        _refuse(errno.ENOPROTOOPT)
    return socket.SocketType.setsockopt(self, level, option, *value)


def _sendto(self, *arguments):
    _check_allowed(arguments[-1])
    return socket.SocketType.sendto(self, *arguments)


def _sendmsg(self, buffers, control=(), *rest):
    if any(level == socket.IPPROTO_UDP for level, _, _ in control):  # segmentation offload
        _refuse(errno.EINVAL)
    return socket.SocketType.sendmsg(self, buffers, control, *rest)


def _bind(self, address):
    if self.family == socket.AF_NETLINK:
        self.close()
        _refuse(errno.EAFNOSUPPORT)
    if self.family == socket.AF_UNIX and len(os.fsencode(address)) > _MAX_SOCKET_PATH:
        raise OSError("AF_UNIX path too long")
    return socket.SocketType.bind(self, address)


socket.socket.setsockopt, socket.socket.sendto = _setsockopt, _sendto
socket.socket.sendmsg, socket.socket.bind = _sendmsg, _bind
del os.pidfd_open

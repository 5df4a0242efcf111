"""Makes a Python process's sockets refuse what macOS refuses. Tests load it as `sitecustomize`.

While the file that DENY_LOCAL_NETWORK names exists, the user has not allowed the local network.
"""

import errno
import ipaddress
import os
import socket


def _check_allowed(address):
    ip = ipaddress.ip_address(address[0])
    is_local = ip.is_multicast or (ip.is_private and not ip.is_loopback)
    if is_local and os.path.exists(os.environ["DENY_LOCAL_NETWORK"]):
        raise OSError(errno.EHOSTUNREACH, os.strerror(errno.EHOSTUNREACH))


def _setsockopt(self, level, option, *value):
    joins_ipv4_group = (level, option) == (socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP)
    if joins_ipv4_group and self.family == socket.AF_INET6:
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
    return socket.SocketType.setsockopt(self, level, option, *value)


def _sendto(self, *arguments):
    _check_allowed(arguments[-1])
    return socket.SocketType.sendto(self, *arguments)


def _sendmsg(self, *arguments):
    if len(arguments) == 4:
        _check_allowed(arguments[-1])
    return socket.SocketType.sendmsg(self, *arguments)


socket.socket.setsockopt, socket.socket.sendto = _setsockopt, _sendto
socket.socket.sendmsg = _sendmsg

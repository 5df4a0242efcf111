"""The hosts that a confined program may reach."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address
from typing import Self
from urllib.parse import urlsplit

from attrs import frozen

from gossip.protocol.errors import Malformed

EVERY_PORT = -1
_WEB_PORTS = frozendict({"http": 80, "https": 443, "ws": 80, "wss": 443})


@frozen
class Endpoint:
    host: str  # * stands for anything
    port: int = 0  # 0 stands for those of HTTP and HTTPS

    @classmethod
    def parse(cls, text: str) -> Self:
        """From a URL, a host, HOST:PORT or HOST:*."""
        with suppress(ValueError):
            bare = text.removesuffix(":*")
            url = urlsplit(bare if "://" in bare else f"//{bare}")
            if url.hostname and re.fullmatch(r"[\w.*:-]+", url.hostname, re.ASCII):
                port = url.port or _WEB_PORTS.get(url.scheme.rpartition("+")[2], 0)
                return cls(url.hostname.removesuffix("."), port if bare == text else EVERY_PORT)
        raise Malformed(f"{text[:80]!r} is no host; write it as example.com or localhost:5432")

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" or is_this_machine(self.host)

    def covers(self, wanted: Endpoint) -> bool:
        ports = (self.port,) if self.port else _WEB_PORTS.values()
        is_open = self.port == EVERY_PORT or wanted.port in ports
        return is_open and fnmatchcase(wanted.host, self.host)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port > 0 else host


def is_this_machine(address: str) -> bool:
    with suppress(ValueError):
        return ip_address(address).is_loopback or ip_address(address).is_unspecified
    return False

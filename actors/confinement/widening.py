"""What the user lets through the sandbox, on the command line or in `config.toml`."""

import os
import re
from pathlib import Path
from typing import Self

from attrs import field, frozen

from gossip.actors.config_file import ConfigFile
from gossip.actors.confinement.hosts import Endpoint
from gossip.protocol.errors import Malformed


def _names(_: object, __: object, names: tuple[str, ...]) -> None:
    if not all(re.fullmatch(r"[A-Za-z_][\w*]*", name) for name in names):
        raise Malformed("give a variable's name alone, as in --env DATABASE_URL")


def _endpoints(_: object, __: object, hosts: tuple[str, ...]) -> None:
    for host in hosts:
        if (endpoint := Endpoint.parse(host)).is_loopback and not endpoint.port:
            raise Malformed(f"name the port too, as in {endpoint.host}:5432")


@frozen
class Widening:
    env: tuple[str, ...] = field(default=(), validator=_names)
    read: tuple[str, ...] = ()
    net: tuple[str, ...] = field(default=(), validator=_endpoints)
    unconfined: bool = False

    def words(self) -> list[str]:
        """As options, for another process of gossip's."""
        lists = {"env": self.env, "read": self.read, "net": self.net}
        options = [f"--{name}={value}" for name, values in lists.items() for value in values]
        return options + ["--unconfined"] * self.unconfined

    def with_config(self, gossip_home: Path) -> Self:
        file = ConfigFile(gossip_home / "config.toml")
        saved = file.section(Widening)
        read = tuple(map(os.path.expanduser, saved.read))
        for relative in (each for each in read if not os.path.isabs(each)):
            raise file.refusal("read", f"start {relative!r} with / or ~/")
        return type(self)(
            self.env + saved.env,
            self.read + read,
            self.net + saved.net,
            self.unconfined or saved.unconfined,
        )

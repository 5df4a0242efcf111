"""Choosing a new gossip's lookups, and its relays from `config.toml`."""

import os
lazy from collections.abc import Sequence
lazy from pathlib import Path

from gossip.protocol.control.operations.joining import Lookups
from gossip.protocol.errors import Usage
lazy from gossip.actors.config_file import ConfigFile
lazy from gossip.protocol.mesh.relay_urls import check_relays

PUBLIC = ("mdns", "dht", "relay")


def choose_lookups(home: str, names: Sequence[str], relays: Sequence[str] = ()) -> Lookups:
    """Naming a relay turns that lookup on. With none named, it uses the configured ones."""
    if unknown := set(names) - set(PUBLIC):
        raise Usage(f"there is no lookup {min(unknown)!r}: choose from {', '.join(PUBLIC)}")
    chosen = [name for name in PUBLIC if name in names or (name == "relay" and relays)]
    urls = check_relays([*relays] or _configured_relays(home)) if "relay" in chosen else ()
    return Lookups(lookups=chosen, relays=urls)


def config_path(home: str) -> str:
    return os.path.join(home, "config.toml")


def _configured_relays(home: str) -> list[str]:
    """Read afresh, since the user may have added one after the supervisor started."""
    relays: list[str] = ConfigFile(Path(config_path(home))).value("relays", [])
    return relays

"""Choosing a new gossip's lookups, and its relays from `config.toml`."""

import os
from collections.abc import Sequence
lazy import tomllib

from gossip.protocol.control.operations.joining import Lookups
from gossip.protocol.errors import Refusal, Usage
lazy from gossip.protocol import codec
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
    try:
        with open(path := config_path(home), encoding="utf-8-sig") as file:
            relays = tomllib.loads(file.read()).get("relays", [])
        if not isinstance(relays, list):
            raise ValueError('write a list, as in relays = ["wss://HOST"]')
        return codec.parse(list[str], relays)
    except FileNotFoundError:
        return []
    except (ValueError, Refusal) as error:
        raise Refusal(f"cannot read the relays in {path}: {error}") from None

"""Relay addresses as people write them."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from gossip.protocol.errors import Malformed

MAX_RELAYS = 4  # in one list
_MAX_LENGTH = 200
_SCHEMES = frozendict({"ws": "ws", "wss": "wss", "http": "ws", "https": "wss"})


def check_relays(urls: Iterable[str]) -> tuple[str, ...]:
    """The URLs in their normal form and their given order, each once."""
    checked = tuple(dict.fromkeys(_check(url.strip()) for url in urls))
    if len(checked) > MAX_RELAYS:
        raise Malformed(f"that is {len(checked)} relays; give at most {MAX_RELAYS}")
    return checked


def is_local(url: str) -> bool:
    """Whether it is on this machine, or at this machine's end of a tunnel."""
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "::1") or bool(re.fullmatch(r"127(\.\d+){3}", host))


def _check(url: str) -> str:
    wrong = Malformed(
        f"{url[:_MAX_LENGTH]!r} is not a relay's URL: write wss://HOST[:PORT][/PATH], "
        "or ws://HOST:PORT as `gossip relay serve` prints it"
    )
    try:
        parts = urlsplit(url)
        (parts.hostname or "").encode("idna")
        sound = parts.scheme in _SCHEMES and parts.hostname and parts.port != 0
    except ValueError:
        raise wrong from None
    if parts.username is not None:
        raise Malformed("a relay's URL takes no user or password")
    plain = all("!" <= character <= "~" and character not in "?#,\\" for character in url)
    if not sound or not plain or len(url) > _MAX_LENGTH:
        raise wrong
    path = "" if parts.path == "/" else parts.path
    return f"{_SCHEMES[parts.scheme]}://{parts.netloc.lower()}{path}"

"""Each wire message's tag, which is written out so that renaming its class changes no byte.

A message travels as CBOR: `[tag, fields]`. A tag is never changed or used again.
"""

from collections.abc import Callable
from typing import Any

from gossip.protocol import codec

_tags: dict[type, str] = {}


def tagged[M](tag: str) -> Callable[[type[M]], type[M]]:
    """Put it above `@frozen`, which makes a new class."""

    def declare(kind: type[M]) -> type[M]:
        if tag in _tags.values():
            raise TypeError(f"two messages have the tag {tag!r}")
        _tags[kind] = tag
        return kind

    return declare


def tag_of(kind: type) -> str:
    return _tags[kind]


def encode(message: object) -> bytes:
    return codec.encode((_tags[type(message)], message))


def split(encoded: bytes) -> tuple[str, object]:
    """A message's tag, and its fields, which are not yet checked."""
    return codec.decode(tuple[str, Any], encoded)

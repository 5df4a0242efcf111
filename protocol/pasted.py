"""The text form of things that people paste: hashes, invites and tickets."""

import base64
import binascii
import re

from gossip.protocol.cipher import digest
from gossip.protocol.errors import Malformed

MAX_LENGTH = 4096
_CHECKSUM_SIZE = 4
_SECRET = re.compile("[a-z2-7]{33}")  # longer than a fingerprint
_WRAPPING = re.compile(r"[\s\"'`\u2018\u2019\u201c\u201d\u200b\ufeff]")


def unwrap(text: str) -> str:
    """Drop the spaces, line breaks, quotes and capitals that copying adds."""
    return _WRAPPING.sub("", text).lower()


def cited(text: str) -> str:
    """A user's word, for an error. It may be a secret that was pasted in the wrong place."""
    is_secret = _SECRET.search(unwrap(text[:MAX_LENGTH]))
    return repr(f"{text.strip()[:8]}\u2026" if is_secret else text[:64])


def write(data: bytes) -> str:
    return base64.b32encode(data + digest(data, _CHECKSUM_SIZE)).decode().rstrip("=").lower()


def read(text: str, what: str) -> bytes:
    text = unwrap(text)
    damaged = Malformed(f"this {what} is damaged or cut short; copy the whole of it again")
    if len(text) > MAX_LENGTH:
        raise damaged
    try:
        data = base64.b32decode(text + "=" * (-len(text) % 8), casefold=True)[:-_CHECKSUM_SIZE]
    except (binascii.Error, ValueError):
        raise damaged from None
    if not data or write(data) != text:
        raise damaged
    return data

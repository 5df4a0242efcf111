"""Text that people paste or type: hashes, invites, tickets, ids and the like."""

import base64
import binascii
import re
import unicodedata
from collections.abc import Collection

from gossip.protocol.cipher import digest
from gossip.protocol.errors import Ambiguous, Malformed, NotFound

MAX_LENGTH = 4096
_CHECKSUM_SIZE = 4
_SECRET = re.compile("[a-z2-7]{33}")  # longer than a fingerprint
_WRAPPING = re.compile(r"[\s\"'`\u2018\u2019\u201c\u201d\u200b\ufeff]")
_WORD = re.compile(r"[a-z2-7]{8,}")


def unwrap(text: str) -> str:
    """Drop the spaces, line breaks, quotes and capitals that copying adds."""
    return _WRAPPING.sub("", text).lower()


def only[T](found: Collection[T], prefix: str, absent: str) -> T:
    """The one thing whose id starts with a prefix. `absent` is the refusal if there is none."""
    if not found or not prefix:
        raise NotFound(absent)
    if len(found) > 1:
        raise Ambiguous(f"{prefix!r} is the start of several ids; give more of it")
    return next(iter(found))


def folded(text: object) -> str:
    """For searching, whatever the case and however the accents were typed."""
    return unicodedata.normalize("NFC", str(text)).casefold()


def without_repeats[T](pairs: list[tuple[str, T]]) -> dict[str, T]:
    """For `json.loads`, or a reader of a file could see one value while another counted."""
    table: dict[str, T] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key[:64]!r} is given twice")
        table[key] = value
    return table


def cited(text: str) -> str:
    """A user's word, for an error. It may be a secret that was pasted in the wrong place."""
    is_secret = _SECRET.search(unwrap(text[:MAX_LENGTH]))
    return repr(f"{text.strip()[:8]}\u2026" if is_secret else text[:64])


def write(data: bytes) -> str:
    return base64.b32encode(data + digest(data, _CHECKSUM_SIZE), padded=False).decode().lower()


def read(text: str, what: str) -> bytes:
    """It may be broken over lines, or stand among other words, as in what `create` prints."""
    whole = unwrap(text)
    if not whole:
        raise Malformed(f"the {what} is empty, or was damaged in copying; copy it again")
    words = {*_WORD.findall(whole), *_WORD.findall(text.lower())}
    found = [data for word in words if (data := _checked(word))]
    if len(found) > 1:
        raise Malformed(f"that holds more than one {what}; give only one")
    if not found:
        raise Malformed(f"this {what} is damaged or cut short; copy the whole of it again")
    return found[0]


def _checked(word: str) -> bytes:
    """Its data, or nothing if the checksum is wrong."""
    if len(word) > MAX_LENGTH:
        return b""
    try:
        data = base64.b32decode(word, casefold=True, padded=False)[:-_CHECKSUM_SIZE]
    except binascii.Error:
        return b""
    return data if write(data) == word else b""

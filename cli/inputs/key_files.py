"""Secrets in files: an exported identity, and the passphrase on a home's local key."""

import base64
import os
from pathlib import Path

from gossip.actors import files
from gossip.protocol.cipher import digest
from gossip.protocol.errors import Refusal
from gossip.protocol.keys import passphrase
from gossip.protocol.keys.passphrase import KEY_FILE

_BEGIN = "-----BEGIN GOSSIP IDENTITY PRIVATE KEY-----"
_END = "-----END GOSSIP IDENTITY PRIVATE KEY-----"
_CHECKSUM_SIZE = 4  # tells a damaged file from a wrong passphrase


def write_export(path: str, data: bytes, force: bool) -> None:
    """Owner-only from its first byte, and never through a link or unasked over another file."""
    body = base64.b64encode(data + digest(data, _CHECKSUM_SIZE), wrapcol=64).decode()
    if os.path.isfile(path) and (force or not os.path.getsize(path)):
        os.unlink(path)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise Refusal(f"{path} exists already; choose another name, or add --force") from None
    with open(descriptor, "w") as file:
        file.write("\n".join([_BEGIN, body, _END, ""]))


def read_export(text: str) -> bytes:
    if _BEGIN not in text:
        raise Refusal("that file is not from `gossip id export`")
    try:
        whole = base64.b64decode(text.partition(_BEGIN)[2].partition(_END)[0])
    except ValueError:
        whole = b""
    data = whole[:-_CHECKSUM_SIZE]
    if whole[-_CHECKSUM_SIZE:] != digest(data, _CHECKSUM_SIZE):
        raise Refusal("the exported identity is damaged or cut short; copy the whole of it again")
    return data


def stored_key(home: str) -> bytes:
    """The key file as it is, locked or not. A home that has never run has none."""
    path = Path(home, KEY_FILE)
    return path.read_bytes() if path.exists() else b""


def has_passphrase(home: str) -> bool:
    return passphrase.is_locked(stored_key(home))


def replace_key(home: str, data: bytes) -> None:
    files.replace(Path(home, KEY_FILE), [data], 0o600)

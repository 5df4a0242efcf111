"""Blobs: files and long bodies, which a log names by hash instead of carrying.

A blob is stored and sent as AES-CTR ciphertext under a key of its own, and named by the SHA-256 of
that ciphertext. So any node can hold and check one, and only readers of the log can open it.
"""

import re

from attrs import field, frozen, validators
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes

from gossip.protocol.a2a import Part
from gossip.protocol.tags import tagged

_URL = re.compile(r"gossip:blob/([0-9a-f]{64})/([0-9]{1,15})#([0-9a-f]{64})")
_HEX = validators.matches_re("[0-9a-f]{64}")
BODY = "gossip.body"  # marks the part that holds the whole of a text whose start is inline


@frozen
class Blob:
    hash: str = field(validator=_HEX)
    size: int = field(validator=validators.ge(0))
    key: str = field(validator=_HEX, repr=False)

    @classmethod
    def of(cls, part: Part) -> Blob | None:
        match = _URL.fullmatch(part.url) if part.url else None
        return cls(match[1], int(match[2]), match[3]) if match else None

    @property
    def url(self) -> str:
        return f"gossip:blob/{self.hash}/{self.size}#{self.key}"

    def as_file(self, name: str, media_type: str = "") -> Part:
        return Part(url=self.url, filename=name, media_type=media_type)

    def as_body(self) -> Part:
        return Part(url=self.url, media_type="text/plain", metadata={BODY: True})


@tagged("BlobWanted")
@frozen
class BlobWanted:
    """Opens a stream. The answer is the ciphertext from `offset` on, or nothing."""

    hash: str = field(validator=_HEX)
    offset: int = field(validator=validators.ge(0))


def is_body(part: Part) -> bool:
    return bool(part.metadata and part.metadata.get(BODY))


def body_of(parts: list[Part]) -> Blob | None:
    return next((Blob.of(part) for part in parts if is_body(part)), None)


def keystream(key: str) -> CipherContext:
    """Encrypts or decrypts a blob from its start. Each key is used once, so the nonce is zero."""
    return Cipher(algorithms.AES(bytes.fromhex(key)), modes.CTR(bytes(16))).encryptor()

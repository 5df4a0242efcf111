"""Labelled key derivation, and encryption under a shared key or to a member's sealing key."""

import hashlib
from collections.abc import Callable

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from nacl.bindings import crypto_scalarmult, crypto_scalarmult_base
from nacl.exceptions import CryptoError

from gossip.protocol.errors import Malformed

type Entropy = Callable[[int], bytes]

_NONCE_SIZE = 12
_MAX_SHARED_KEYS = 256


def derive(secret: bytes, label: str, context: bytes = b"", size: int = 32) -> bytes:
    return hashlib.blake2b(label.encode() + b"\0" + context, key=secret, digest_size=size).digest()


def digest(data: bytes, size: int = 32) -> bytes:
    return hashlib.blake2b(data, digest_size=size).digest()


class Cipher:
    """AES-256-GCM with random nonces."""

    def __init__(self, key: bytes, entropy: Entropy) -> None:
        self._aead, self._entropy = AESGCM(key), entropy

    def seal(self, plain: bytes, context: bytes = b"") -> bytes:
        nonce = self._entropy(_NONCE_SIZE)
        return nonce + self._aead.encrypt(nonce, plain, context)

    def open(self, sealed: bytes, context: bytes = b"") -> bytes:
        try:
            return self._aead.decrypt(sealed[:_NONCE_SIZE], sealed[_NONCE_SIZE:], context)
        except InvalidTag, ValueError:
            raise Malformed("the data is damaged, or was encrypted under another key") from None


def check_sealing_key(public: bytes) -> bytes:
    """Refuses a key of low order, to which nothing can be sealed."""
    if len(public) != 32:
        raise ValueError("a sealing key is 32 bytes")
    try:
        crypto_scalarmult(bytes(32), public)
    except CryptoError:
        raise ValueError("the sealing key is unusable") from None
    return public


class SealingKey:
    """An X25519 key. Sealed data starts with both public keys, the recipient's first."""

    def __init__(self, secret: bytes, entropy: Entropy) -> None:
        self.secret, self.public = secret, crypto_scalarmult_base(secret)
        self._entropy = entropy
        self._shared: dict[bytes, Cipher] = {}

    def seal(self, recipient: bytes, plain: bytes, context: bytes) -> bytes:
        return recipient + self.public + self._cipher(recipient).seal(plain, context)

    def fits(self, sealed: bytes) -> bool:
        return sealed.startswith(self.public)

    def open(self, sealed: bytes, context: bytes) -> bytes:
        return self._cipher(sealed[32:64]).open(sealed[64:], context)

    def _cipher(self, other: bytes) -> Cipher:
        if other not in self._shared:
            if len(self._shared) == _MAX_SHARED_KEYS:
                self._shared.clear()
            try:
                point = crypto_scalarmult(self.secret, other.ljust(32, b"\0"))
            except CryptoError:
                raise Malformed("the peer's sealing key is unusable") from None
            key = derive(point, "seal", b"".join(sorted((self.public, other))))
            self._shared[other] = Cipher(key, self._entropy)
        return self._shared[other]

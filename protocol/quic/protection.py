"""Packet and header protection, and key update (RFC 9001 §5 and §6)."""

import hmac
from collections.abc import Callable

from attrs import frozen
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

from gossip.protocol.quic.packets import Level, Packet, expand_number
from gossip.protocol.quic.wire import Code, Violation

_INITIAL_SALT = bytes.fromhex("38762cf7f55934b34d179ae6a4c80cadccbb7f0a")
KEY_LIFETIME = 2**22  # packets; half of AES-GCM's confidentiality limit (§6.6)


@frozen
class Suite:
    aead: type[AESGCM] | type[ChaCha20Poly1305]
    key_size: int
    hash: str

    def expand(self, secret: bytes, label: bytes, size: int) -> bytes:
        """HKDF-Expand-Label (RFC 8446 §7.1), for outputs of at most one hash block."""
        label = b"tls13 " + label
        info = size.to_bytes(2) + len(label).to_bytes() + label + b"\0"
        return hmac.digest(secret, info + b"\x01", self.hash)[:size]


SUITES = {
    0x1301: Suite(AESGCM, 16, "sha256"),
    0x1302: Suite(AESGCM, 32, "sha384"),
    0x1303: Suite(ChaCha20Poly1305, 32, "sha256"),
}


class Key:
    """An AEAD key whose nonces are numbered, as in both TLS records and QUIC packets."""

    def __init__(self, suite: Suite, secret: bytes, prefix: bytes = b"quic ") -> None:
        self._suite, self._secret = suite, secret
        self._aead = suite.aead(suite.expand(secret, prefix + b"key", suite.key_size))
        self._iv = int.from_bytes(suite.expand(secret, prefix + b"iv", 12))

    def seal(self, number: int, header: bytes, plain: bytes) -> bytes:
        return self._aead.encrypt((self._iv ^ number).to_bytes(12), plain, header)

    def open(self, number: int, header: bytes, sealed: bytes) -> bytes | None:
        try:
            return self._aead.decrypt((self._iv ^ number).to_bytes(12), sealed, header)
        except InvalidTag:
            return None

    def successor(self) -> "Key":
        return Key(self._suite, self._suite.expand(self._secret, b"quic ku", len(self._secret)))


def _masker(suite: Suite, secret: bytes) -> Callable[[bytes], bytes]:
    key = suite.expand(secret, b"quic hp", suite.key_size)
    if suite.aead is AESGCM:
        return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update
    return lambda sample: (
        Cipher(algorithms.ChaCha20(key, sample), None).encryptor().update(bytes(5))
    )


class Sealer:
    """Protects the packets we send at one level."""

    def __init__(self, suite: Suite, secret: bytes) -> None:
        self._key = Key(suite, secret)
        self._mask = _masker(suite, secret)
        self.generation = 0
        self.first_number = 0  # of this generation

    def protect(self, header: bytes, number: int, payload: bytes) -> bytes:
        low = number & 0xFFFF_FFFF
        sealed = self._key.seal(number, header + low.to_bytes(4), payload)
        mask = self._mask(sealed[:16])
        first = header[0]
        first ^= mask[0] & (0x0F if first & 0x80 else 0x1F)
        masked = (low ^ int.from_bytes(mask[1:5])).to_bytes(4)
        return b"".join((first.to_bytes(), header[1:], masked, sealed))

    def update(self, next_number: int) -> None:
        self._key = self._key.successor()
        self.generation += 1
        self.first_number = next_number


class Opener:
    """Unprotects the packets we receive at one level, following the peer's key updates."""

    def __init__(self, suite: Suite, secret: bytes) -> None:
        self._key = self._previous = Key(suite, secret)
        self._next = self._key.successor()
        self._mask = _masker(suite, secret)
        self._first_number = 0
        self.generation = 0

    def unprotect(self, packet: Packet, expected: int) -> tuple[int, bytes] | None:
        """The packet's number and payload, or None if it is not authentic."""
        data, at = packet.data, packet.number_at
        if len(data) < at + 20:
            return None
        mask = self._mask(data[at + 4 : at + 20])
        short = packet.level is Level.APPLICATION
        first = data[0] ^ (mask[0] & (0x1F if short else 0x0F))
        size = (first & 3) + 1
        low = int.from_bytes(data[at : at + size]) ^ int.from_bytes(mask[1 : 1 + size])
        number = expand_number(low, 8 * size, expected)
        key = self._key
        if short and (first >> 2 ^ self.generation) & 1:
            key = self._previous if number < self._first_number else self._next
        header = first.to_bytes() + data[1:at] + low.to_bytes(size)
        payload = key.open(number, header, data[at + size :])
        if payload is None:
            return None
        if first & (0x18 if short else 0x0C) or not payload:
            raise Violation(Code.PROTOCOL_VIOLATION, "reserved bits set, or an empty packet")
        if key is self._next:
            self._previous, self._key, self._next = self._key, key, key.successor()
            self._first_number = number
            self.generation += 1
        return number, payload


def initial_keys(destination: bytes, is_client: bool) -> tuple[Sealer, Opener]:
    suite = SUITES[0x1301]
    secret = hmac.digest(_INITIAL_SALT, destination, "sha256")
    client, server = (suite.expand(secret, label, 32) for label in (b"client in", b"server in"))
    ours, theirs = (client, server) if is_client else (server, client)
    return Sealer(suite, ours), Opener(suite, theirs)

"""Packet and header protection, and key update (RFC 9001 §5 and §6)."""

import hmac
import struct
from collections.abc import Callable
from functools import lru_cache
from itertools import count

from attrs import frozen
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

from gossip.protocol.quic.packets import Packet, expand_number
from gossip.protocol.quic.wire import Code, Violation

_INITIAL_SALT = bytes.fromhex("38762cf7f55934b34d179ae6a4c80cadccbb7f0a")
_MASK = struct.Struct("!BI11x")  # over the flags, and over the packet number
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


SUITES = frozendict(
    {
        0x1301: Suite(AESGCM, 16, "sha256"),
        0x1302: Suite(AESGCM, 32, "sha384"),
        0x1303: Suite(ChaCha20Poly1305, 32, "sha256"),
    }
)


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

    def successor(self) -> Key:
        return Key(self._suite, self._suite.expand(self._secret, b"quic ku", len(self._secret)))


def _masker(suite: Suite, secret: bytes) -> Callable[[list[bytes]], bytes]:
    """Samples in; a 16-byte block for each out. One call for a run of packets is much cheaper."""
    key = suite.expand(secret, b"quic hp", suite.key_size)
    if suite.aead is AESGCM:
        encrypt = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update
        return lambda samples: encrypt(b"".join(samples))
    return lambda samples: b"".join(
        Cipher(algorithms.ChaCha20(key, sample), None).encryptor().update(bytes(16))
        for sample in samples
    )


@lru_cache(16)
def _header(number_at: int) -> struct.Struct:
    """The flags, all that lies between, and the four bytes that may be the packet number."""
    return struct.Struct(f"!B{number_at - 1}sI")


class Sealer:
    """Protects the packets we send at one level."""

    def __init__(self, suite: Suite, secret: bytes) -> None:
        self._key = Key(suite, secret)
        self._mask = _masker(suite, secret)
        self.generation = 0
        self.first_number = 0  # of this generation

    def protect(self, header: bytes, first: int, payloads: list[bytes]) -> list[bytes]:
        """Packets with one header, numbered from `first`."""
        seal, middle = self._key.seal, header[1:]
        sealed = [
            seal(number, header + (number & 0xFFFF_FFFF).to_bytes(4), payload)
            for number, payload in enumerate(payloads, first)
        ]
        flags, hidden = header[0], 0x0F if header[0] & 0x80 else 0x1F
        masks = _MASK.iter_unpack(self._mask([body[:16] for body in sealed]))
        pack = _header(len(header)).pack
        return [
            pack(flags ^ over_flags & hidden, middle, number & 0xFFFF_FFFF ^ over_number) + body
            for number, (over_flags, over_number), body in zip(count(first), masks, sealed)
        ]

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

    def unprotect(self, packets: list[Packet], expected: int) -> list[tuple[int, bytes, int]]:
        """The number, payload and size of each packet that is authentic."""
        packets = [packet for packet in packets if len(packet.data) >= packet.number_at + 20]
        masks = self._mask([p.data[p.number_at + 4 : p.number_at + 20] for p in packets])
        opened = []
        for packet, (over_flags, over_number) in zip(packets, _MASK.iter_unpack(masks)):  # noqa: B905
            data, at = packet.data, packet.number_at
            first, middle, hidden = (layout := _header(at)).unpack_from(data)
            short = first < 0x80
            flags = first ^ over_flags & (0x1F if short else 0x0F)
            size = (flags & 3) + 1
            low = (bare := hidden ^ over_number) >> 32 - 8 * size
            number = low if low == expected else expand_number(low, 8 * size, expected)
            key = self._key
            if short and (flags >> 2 ^ self.generation) & 1:
                key = self._previous if number < self._first_number else self._next
            header = layout.pack(flags, middle, bare)[: at + size]
            payload = key.open(number, header, data[at + size :])
            if payload is None:
                continue
            if flags & (0x18 if short else 0x0C) or not payload:
                raise Violation(Code.PROTOCOL_VIOLATION, "reserved bits set, or an empty packet")
            if key is self._next:
                self._previous, self._key, self._next = self._key, key, key.successor()
                self._first_number = number
                self.generation += 1
            if number >= expected:
                expected = number + 1
            opened.append((number, payload, len(data)))
        return opened


def initial_keys(destination: bytes, is_client: bool) -> tuple[Sealer, Opener]:
    suite = SUITES[0x1301]
    secret = hmac.digest(_INITIAL_SALT, destination, "sha256")
    client, server = (suite.expand(secret, label, 32) for label in (b"client in", b"server in"))
    ours, theirs = (client, server) if is_client else (server, client)
    return Sealer(suite, ours), Opener(suite, theirs)

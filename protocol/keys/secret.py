"""A gossip's secret, and every network identity that is derived from it."""

import unicodedata
from datetime import UTC, datetime

from attrs import evolve, field, frozen
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from nacl.pwhash import argon2id

from gossip.protocol.cipher import derive, digest
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.quic.tls import SERVER_NAME

_PASSES, _MEMORY = 3, 64 << 20  # RFC 9106's second recommendation
_PEM = serialization.Encoding.PEM
# Certificates never expire, so a wrong clock cannot lock a node out.
_ALWAYS = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)


@frozen
class Secret:
    rendezvous: bytes = field(repr=False)  # finds members and completes a handshake
    content: bytes = field(repr=False)  # reads what they say
    door: bytes = field(default=b"", repr=False)  # what invites carry, to derive the rendezvous

    @classmethod
    def of(cls, hash: GossipHash, stretched_password: bytes = b"") -> Secret:
        if hash.terms.channel:
            hash = evolve(hash, terms=evolve(hash.terms, lookups=(), relays=()))
        root = digest(bytes(hash.original) + stretched_password)
        return cls(derive(root, "rendezvous"), derive(root, "content"))

    def derive(self, label: str, context: bytes = b"", size: int = 32) -> bytes:
        return derive(self.rendezvous, label, context, size)

    @property
    def gossip_id(self) -> bytes:
        return self.derive("id", size=16)


@frozen
class NodeCertificate:
    """A node's TLS identity, as PEM. It is P-256, which every QUIC stack verifies."""

    authority: bytes
    certificate: bytes
    key: bytes = field(repr=False)
    node: bytes

    @classmethod
    def issue(cls, secret: Secret, node_seed: bytes) -> NodeCertificate:
        issuer, key = _key(secret.derive("authority")), _key(node_seed)
        pkcs8 = serialization.PrivateFormat.PKCS8
        return cls(
            _certify(issuer, issuer).public_bytes(_PEM),
            (certificate := _certify(key, issuer)).public_bytes(_PEM),
            key.private_bytes(_PEM, pkcs8, serialization.NoEncryption()),
            node_id(certificate.public_bytes(serialization.Encoding.DER)),
        )


def stretch(text: str, salt: bytes) -> bytes:
    """A key from something that a person chose. Run it in a thread: it is meant to be slow."""
    typed = unicodedata.normalize("NFC", text).encode()
    return argon2id.kdf(32, typed, digest(salt, argon2id.SALTBYTES), _PASSES, _MEMORY)


def node_id(certificate: bytes) -> bytes:
    key = x509.load_der_x509_certificate(certificate).public_key()
    spki = serialization.PublicFormat.SubjectPublicKeyInfo
    return digest(key.public_bytes(serialization.Encoding.DER, spki), 16)


def _key(seed: bytes) -> ec.EllipticCurvePrivateKey:
    return ec.derive_private_key((int.from_bytes(seed) >> 1) + 1, ec.SECP256R1())  # below the order


def _certify(
    key: ec.EllipticCurvePrivateKey, issuer: ec.EllipticCurvePrivateKey
) -> x509.Certificate:
    is_authority = key is issuer
    authority_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.public_key())
    usage = x509.KeyUsage(True, False, False, False, False, is_authority, False, False, False)
    return (
        x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=authority"),
            subject_name=x509.Name.from_rfc4514_string(
                "CN=authority" if is_authority else "CN=node"
            ),
            public_key=key.public_key(),
            serial_number=1 if is_authority else 2,
            not_valid_before=_ALWAYS[0],
            not_valid_after=_ALWAYS[1],
        )
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(authority_id, critical=False)
        .add_extension(usage, critical=True)
        .sign(issuer, hashes.SHA256())
    )

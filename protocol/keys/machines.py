"""Machines: a home's own key, and its word that an identity lives there.

A home's identities share a secret and a disk, so trust can be given to them all, and a removal
must take them all. Like an identity, a machine is known by its key's fingerprint.
"""

from attrs import field, frozen, validators
from nacl.exceptions import CryptoError
from nacl.public import SealedBox
from nacl.signing import SigningKey, VerifyKey

from gossip.protocol.cipher import derive
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import Identity, fingerprint, name_from, verify


def machine_of(local_key: bytes) -> Identity:
    """A copy of a home is the same machine."""
    return Identity("", derive(local_key, "machine"))


def host_label(host: str) -> str:
    """What follows the @ in `name@machine`."""
    return name_from(host.partition(".")[0].lower(), "")


@frozen
class Vouch:
    """It travels in the identity's signed profile, so neither key can claim the other alone."""

    key: bytes
    signature: bytes
    host: str = field(default="", converter=host_label)
    admission: bytes = field(default=b"", validator=validators.max_len(16))  # see `Keyring`

    @classmethod
    def sign(cls, machine: Identity, subject: bytes, host: str, admission: bytes = b"") -> Vouch:
        """The `subject` fixes an identity and its node, as the id of a profile's log does."""
        return cls(machine.key, machine.sign("vouch", subject), host, admission)

    def verify(self, subject: bytes) -> None:
        verify(self.key, "vouch", subject, self.signature)
        seal_to(self.key, b"")  # or a member could block every change of key

    @property
    def machine(self) -> str:
        return fingerprint(self.key)


@frozen
class Resident:
    """An identity on one machine."""

    key: bytes
    node: bytes
    vouch: Vouch


def seal_to(machine_key: bytes, plain: bytes) -> bytes:
    try:
        return bytes(SealedBox(VerifyKey(machine_key).to_curve25519_public_key()).encrypt(plain))
    except CryptoError:
        raise Malformed("the machine's key is unusable") from None


def unseal(machine: Identity, sealed: bytes) -> bytes:
    try:
        return SealedBox(SigningKey(machine.seed).to_curve25519_private_key()).decrypt(sealed)
    except CryptoError:
        raise Malformed("the key is damaged, or was sealed to another machine") from None

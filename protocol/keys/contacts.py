"""Contacts: how two keys meet in a lobby, and the gossip of two that follows from their keys.

A lobby's secret comes from an invite, or from both fingerprints, so others may be in it. It carries
only the four messages here, over links. A conversation's secret is the Diffie-Hellman of the two
identity keys, so whoever has put another key in the way cannot even find it.
"""

import re

from attrs import field, frozen
from nacl.bindings import crypto_scalarmult
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from gossip.protocol import codec, pasted
from gossip.protocol.cipher import derive, digest
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.hash import CONTACT, SEED_SIZE, GossipHash, Terms
from gossip.protocol.keys.identity import Identity, check_name, fingerprint, name_from, verify
from gossip.protocol.keys.secret import Secret
from gossip.protocol.tags import tagged

CODE_SIZE = 16
_COMMAND = re.compile(r"contact\s+accept\s", re.IGNORECASE)
_PIPED = re.compile(r"echo\s([^|(]{1,8192})\|\s*gossip\s", re.IGNORECASE)

# Why a host turns a code down. Only the word travels, so a peer's text is never shown as ours.
REFUSALS = frozendict(
    {
        "used": "this invite has already been used; ask for a new one",
        "revoked": "this invite was revoked; ask for a new one",
        "expired": "this invite has expired; ask for a new one",
        "blocked": "its sender does not accept your key",
        "full": "its sender has no room for another contact",
    }
)


@frozen
class Ways:
    """How two contacts look for each other, beyond loopback. They need only one in common."""

    lookups: tuple[str, ...] = ()
    relays: tuple[str, ...] = ()

    @classmethod
    def of(cls, terms: Terms) -> Ways:
        return cls(terms.lookups, terms.relays)


@frozen
class Place:
    """A gossip whose hash only labels it: the secret does not follow from the hash."""

    hash: GossipHash
    secret: Secret

    @classmethod
    def at(cls, root: bytes, name: str, ways: Ways, lobby: bool) -> Place:
        secret = Secret(derive(root, "rendezvous"), derive(root, "content"))
        terms = Terms(name, ways.lookups, ways.relays, pair=True, lobby=lobby)
        return cls(GossipHash(secret.derive("label", size=SEED_SIZE), terms), secret)


def lobby(door: bytes, ways: Ways) -> Place:
    return Place.at(digest(b"lobby\0" + door), "contact-lobby", ways, lobby=True)


@frozen
class ContactInvite:
    """What is pasted. The door leads to the host's lobby, and the code is shown only to its key."""

    door: bytes = field(repr=False)
    code: bytes = field(repr=False)
    fingerprint: bytes
    name: str = field(converter=check_name)
    expires: int  # or 0, for never
    ways: Ways

    def is_expired(self, now: float) -> bool:
        return 0 < self.expires <= now

    def __str__(self) -> str:
        rest = self.code, self.fingerprint, self.name, self.expires, self.ways
        return pasted.write(self.door + CONTACT + codec.encode(rest))

    @classmethod
    def parse(cls, text: str) -> ContactInvite:
        """The invite alone, or the whole message that ends with the command to accept it."""
        data = pasted.read((_PIPED.findall(text) or _COMMAND.split(text))[-1], "invite")
        if data[SEED_SIZE : SEED_SIZE + 1] != CONTACT:
            raise Malformed("this leads to a gossip, not a contact: give it to `gossip join`")
        rest = codec.decode(tuple[bytes, bytes, str, int, Ways], data[SEED_SIZE + 1 :])
        if len(rest[0]) != CODE_SIZE or len(rest[1]) != 16:
            raise Malformed("this invite is damaged; ask for a new one")
        return cls(data[:SEED_SIZE], *rest)


@frozen
class Contact:
    fingerprint: str  # the pin
    name: str = field(converter=check_name)
    ways: Ways
    key: bytes = b""  # once one has been seen that matches the pin
    invited: bool = False  # so both sides have each other's key from the start
    invite: ContactInvite | None = None  # theirs, until they have answered it
    verified: bool = False
    disproved: bool = False  # its owner gave another fingerprint
    problem: str = ""

    def lobby(self, me: Identity) -> Place:
        if self.invite:
            return lobby(self.invite.door, self.ways)
        return lobby("".join(sorted((me.fingerprint, self.fingerprint))).encode(), self.ways)

    def conversation(self, me: Identity) -> Place:
        try:
            ours = SigningKey(me.seed).to_curve25519_private_key()
            theirs = VerifyKey(self.key).to_curve25519_public_key()
            point = crypto_scalarmult(bytes(ours), bytes(theirs))
        except CryptoError:
            raise Malformed("the contact's key is unusable") from None
        root = derive(point, "contacts", b"".join(sorted((me.key, self.key))))
        name = name_from("-".join(sorted((me.name, self.name))), "contact")
        return Place.at(root, name, self.ways, lobby=False)

    def mismatch(self, offered: str) -> str:
        """The problem, when another key answers in the lobby."""
        return (
            f"PIN MISMATCH: {self.name} is pinned to {self.fingerprint}, but the key {offered} "
            "answered in its place, and was refused. Someone may be in the way: check the "
            "fingerprint with its owner, and try another relay"
        )

    def disproof(self, given: str) -> str:
        """The problem, when its owner gives another fingerprint."""
        return (
            f"PIN MISMATCH: {self.name} is pinned to {self.fingerprint}, not {given}, so that key "
            f"is now blocked. Run `gossip contact remove {self.name}` and start again or, if you "
            "mistyped, verify it again"
        )


def code_id(code: bytes) -> str:
    return digest(b"code\0" + code, 16).hex()


@frozen
class Code:
    """The host's record of an invite. It outlives its use, so that a second user is told why."""

    id: str
    door: bytes = field(repr=False)
    ways: Ways
    expires: int  # or 0, for never
    single_use: bool
    used_by: str = ""  # a fingerprint
    revoked: bool = False

    def flaw(self, now: float) -> str:
        """A key of `REFUSALS`, or nothing."""
        if self.revoked:
            return "revoked"
        if self.single_use and self.used_by:
            return "used"
        return "expired" if 0 < self.expires <= now else ""


@tagged("ContactHail")
@frozen
class ContactHail:
    """Asks a neighbour in a lobby who it is."""


@tagged("ContactCard")
@frozen
class ContactCard:
    """A key's word that it is at one end of one link. TLS vouches for the nodes' ids."""

    key: bytes
    name: str = field(converter=check_name)
    signature: bytes

    @classmethod
    def sign(cls, me: Identity, sender: bytes, receiver: bytes) -> ContactCard:
        return cls(me.key, me.name, me.sign("contact", sender + receiver + me.name.encode()))

    def verify(self, sender: bytes, receiver: bytes) -> str:
        """Returns the fingerprint."""
        verify(self.key, "contact", sender + receiver + self.name.encode(), self.signature)
        return fingerprint(self.key)


@tagged("ContactClaim")
@frozen
class ContactClaim:
    card: ContactCard
    code: bytes = field(repr=False)


@tagged("ContactAnswer")
@frozen
class ContactAnswer:
    guest: bytes
    refusal: str = ""  # a key of `REFUSALS`

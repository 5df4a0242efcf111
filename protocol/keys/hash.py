"""The gossip hash: all that a joiner needs, in one word.

Its bytes are a seed, a version, and CBOR for the rest. The seed leads so that a short prefix tells
two hashes apart.
"""

from attrs import evolve, field, frozen

from gossip.protocol import codec, pasted
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import check_name

SEED_SIZE = 16
_VERSION, INVITE, CONTACT, MINTED = b"\1", b"\2", b"\3", b"\4"  # the byte after the seed


@frozen
class Terms:
    """What the creator chose. Every member inherits it."""

    name: str = field(converter=check_name)
    lookups: tuple[str, ...] = ()  # beyond loopback, which every gossip has
    relays: tuple[str, ...] = ()
    directory: str = ""  # where it is advertised
    topic: bool = False  # anyone who guesses a string can derive the hash
    pair: bool = False  # a conversation between two contacts
    lobby: bool = False  # where two keys meet to become contacts; it carries no logs
    channel: bool = False  # each member chooses its own lookups, and all still meet
    password: bytes = b""  # a check value, so that a wrong password fails before any packet
    creator: bytes = b""  # the key that mints invites, if they are needed
    owner: bytes = b""  # the fingerprint of the machine that made it, if members can be expelled
    widened: bool = False  # it was made with no lookups, and its secret does not depend on these

    @property
    def is_open(self) -> bool:
        """Whether strangers may be in it."""
        return self.topic or bool(self.directory and not self.password and not self.creator)


@frozen
class GossipHash:
    seed: bytes
    terms: Terms

    @classmethod
    def parse(cls, text: str) -> GossipHash:
        data = pasted.read(text, "hash")
        if data[SEED_SIZE : SEED_SIZE + 1] == CONTACT:
            raise Malformed("this invites you to be a contact: give it to `gossip contact accept`")
        if data[SEED_SIZE : SEED_SIZE + 1] == _VERSION:
            hash = cls(data[:SEED_SIZE], codec.decode(Terms, data[SEED_SIZE + 1 :]))
            if bytes(hash) == data:  # dropping a term unknown to us would give another secret
                return hash
        raise Malformed("this is not a hash that this version knows; upgrade gossip")

    @property
    def original(self) -> GossipHash:
        """As it was made. The secret follows from this."""
        if not self.terms.widened:
            return self
        return evolve(self, terms=evolve(self.terms, lookups=(), relays=(), widened=False))

    def __bytes__(self) -> bytes:
        return self.seed + _VERSION + codec.encode(self.terms)

    def __str__(self) -> str:
        return pasted.write(bytes(self))

"""Invites: an owner's signed word that whoever holds a key may enter until a given time.

An invite holds the private half of that key and never shows it, so a false member who answers a
knock learns nothing that it could knock with.
"""

from typing import Any

from attrs import astuple, field, frozen

from gossip.protocol import codec, pasted
from gossip.protocol.cipher import Entropy
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.hash import INVITE, MINTED, SEED_SIZE, GossipHash, Terms
from gossip.protocol.keys.identity import Identity, fingerprint, verify
from gossip.protocol.keys.keyring import Chain
from gossip.protocol.keys.machines import Vouch
from gossip.protocol.tags import tagged

_CLOCK_SLACK = 3600


@frozen
class Ticket:
    key: bytes
    minted: int
    expires: int
    uses: int = 0  # if they are counted, and then only the minter's node can redeem it
    minter: bytes = b""  # a machine's key; if empty, the creator that the hash names signed it
    removals: int = 0  # that the gossip had seen; the next one ends the invite

    @property
    def id(self) -> str:
        return fingerprint(self.key)[:12]

    def check_time(self, now: float) -> None:
        if now > self.expires:
            raise Refusal("this invite has expired; ask for a new one")


@frozen
class Knock:
    """A joiner's request to be let in. Both proofs are signatures of the two nodes' ids."""

    ticket: bytes
    signature: bytes
    joiner: bytes
    invite_proof: bytes
    joiner_proof: bytes
    vouch: Vouch | None = None  # of the joiner's machine

    def verify(self, hash: GossipHash, nodes: bytes, now: float) -> Ticket:
        """Whether the ticket's `minter` may invite is for the caller to judge."""
        ticket = codec.decode(Ticket, self.ticket)
        signer = ticket.minter or hash.terms.creator
        verify(signer, "ticket", hash.seed + self.ticket, self.signature)
        if self.vouch:
            self.vouch.verify(nodes + self.joiner)
        verify(ticket.key, "knock", nodes + self.joiner, self.invite_proof)
        verify(self.joiner, "knock", nodes + ticket.key, self.joiner_proof)
        if now < ticket.minted - _CLOCK_SLACK:
            raise Refusal("a member's clock is behind, so it cannot judge the invite")
        ticket.check_time(now)
        return ticket


@tagged("Verdict")
@frozen
class Verdict:
    """A member's answer to a knock."""

    content: bytes = field(default=b"", repr=False)
    refusal: str = ""
    final: bool = True  # or else another member may say yes
    chain: Chain | None = None


@frozen
class Invite:
    hash: GossipHash
    door: bytes = field(repr=False)
    seed: bytes = field(repr=False)
    ticket: Ticket
    signature: bytes

    @classmethod
    def mint(
        cls,
        signer: Identity,
        hash: GossipHash,
        door: bytes,
        times: tuple[int, int],
        uses: int,
        entropy: Entropy,
        minter: bytes = b"",
        removals: int = 0,
    ) -> Invite:
        seed = entropy(32)
        ticket = Ticket(Identity("", seed).key, *times, uses, minter, removals)
        return cls(
            hash, door, seed, ticket, signer.sign("ticket", hash.seed + codec.encode(ticket))
        )

    def knock(self, joiner: Identity, nodes: bytes, vouch: Vouch | None = None) -> Knock:
        return Knock(
            codec.encode(self.ticket),
            self.signature,
            joiner.key,
            Identity("", self.seed).sign("knock", nodes + joiner.key),
            joiner.sign("knock", nodes + self.ticket.key),
            vouch,
        )

    def __str__(self) -> str:
        limits = astuple(self.ticket)[1 : 6 if self.ticket.minter else 4]
        rest = codec.encode((self.hash.terms, self.door, self.seed, limits, self.signature))
        return pasted.write(self.hash.seed + (MINTED if self.ticket.minter else INVITE) + rest)


def parse(text: str) -> GossipHash | Invite:
    data = pasted.read(text, "hash or invite")
    if (kind := data[SEED_SIZE : SEED_SIZE + 1]) not in (INVITE, MINTED):
        return GossipHash.parse(text)
    terms, door, seed, loose, signature = codec.decode(
        tuple[Terms, bytes, bytes, list[Any], bytes], data[SEED_SIZE + 1 :]
    )
    limits = codec.parse(
        tuple[int, int, int, bytes, int], loose if kind == MINTED else [*loose, b"", 0]
    )
    if len(seed) != 32 or not (terms.creator or (limits[3] and len(door) == 32)):
        raise Malformed("this invite is damaged; ask for a new one")
    ticket = Ticket(Identity("", seed).key, *limits)
    invite = Invite(GossipHash(data[:SEED_SIZE], terms), door, seed, ticket, signature)
    if str(invite) != pasted.write(data):
        raise Malformed("this is not an invite that this version knows; upgrade gossip")
    return invite

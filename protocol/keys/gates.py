"""Gates: what stands between a hash and its gossip's secret."""

import hmac

from attrs import evolve

from gossip.protocol.cipher import Entropy, derive, digest
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.hash import SEED_SIZE, GossipHash, Terms
from gossip.protocol.keys.secret import Secret, stretch

_CHECK_SIZE = 4


def found(terms: Terms, password: str | None, entropy: Entropy) -> tuple[GossipHash, Secret]:
    """A new gossip. It is invite-only if its terms name a creator. With a password this is slow."""
    content = entropy(32)
    seed = _commitment(content) if terms.creator else entropy(SEED_SIZE)
    stretched = b"" if password is None else stretch(password, seed)
    hash = GossipHash(seed, evolve(terms, password=_check(stretched) if stretched else b""))
    if terms.creator:
        return hash, evolve(outside(hash, entropy(32), stretched), content=content)
    return hash, Secret.of(hash, stretched)


def stretch_password(hash: GossipHash, password: str | None) -> bytes:
    """The password's part of the secret, or nothing if there is none. This is slow."""
    if password is None and hash.terms.password:
        raise Refusal("this gossip has a password: add --password-file F (- for stdin)")
    if password is None:
        return b""
    if not hash.terms.password:
        raise Refusal("this gossip has no password: join without one")
    stretched = stretch(password, hash.seed)
    if not hmac.compare_digest(_check(stretched), hash.terms.password):
        raise Refusal("wrong password; ask a member for it again")
    return stretched


def outside(hash: GossipHash, door: bytes, stretched: bytes) -> Secret:
    """What an invite buys: the rendezvous. Its content key opens nothing."""
    rendezvous = digest(bytes(hash.original) + door + stretched) if hash.terms.creator else door
    return Secret(rendezvous, derive(rendezvous, "outside"), door)


def in_invites(hash: GossipHash, secret: Secret) -> tuple[GossipHash, bytes, bytes]:
    """The hash and the door that an invite carries, and what a member answers it with.

    Where the hash alone would admit, an invite hides its seed, or it could never run out.
    """
    if hash.terms.creator:
        return hash, secret.door, secret.content
    return evolve(hash, seed=_commitment(hash.seed)), secret.rendezvous, hash.seed


def is_content_key(hash: GossipHash, key: bytes) -> bool:
    """The seed in an invite commits to the member's answer, so nobody can offer another."""
    return hmac.compare_digest(_commitment(key), hash.seed)


def membership_proof(secret: Secret, prover: bytes, verifier: bytes) -> bytes:
    """Shows that one node has the content key. TLS vouches for both ids, so it cannot be reused."""
    return derive(secret.content, "member", prover + verifier)


def _commitment(content: bytes) -> bytes:
    return digest(b"content\0" + content, SEED_SIZE)


def _check(stretched: bytes) -> bytes:
    return derive(stretched, "check", size=_CHECK_SIZE)

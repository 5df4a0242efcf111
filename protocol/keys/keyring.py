"""The keyring: a node's keys for one gossip, and who is in that gossip now.

A gossip starts with the content key that its hash gives. Each removal starts a generation with a
new key, sealed to every machine that remains. While two owners' generations stand side by side,
the current key is made from both, so whoever either has removed lacks a part of it.

A machine that is invited later is on no list. It is in because its members' profiles carry an
*admission*, which only a holder of the current key can compute, until the next list includes it.
"""

import hmac
from collections.abc import Collection, Iterable
from contextlib import suppress

from attrs import field, frozen

from gossip.protocol import codec
from gossip.protocol.cipher import Cipher, Entropy, derive, digest
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import Identity
from gossip.protocol.keys.machines import Resident, Vouch, seal_to, unseal
from gossip.protocol.keys.ownership import (
    ID_SIZE,
    WRITE_ID_SIZE,
    Ownership,
    Record,
    RecordId,
    Removal,
)
from gossip.protocol.keys.secret import Secret
from gossip.protocol.tags import tagged

type Generation = tuple[RecordId, ...]

_MARK_SIZE = 12  # as long as the nonce that it stands in place of
_CIPHERS = 256


class KeyMissing(Malformed):
    """The data is of a generation whose key has not come yet."""


@frozen
class Chain:
    """Records and their keys, as they are stored, and as a newcomer is given them."""

    records: list[bytes] = field(factory=list)
    keys: dict[bytes, bytes] = field(factory=dict, repr=False)


@tagged("KeyRecords")
@frozen
class KeyRecords:
    """Which records the sender has, and those of them that the receiver may lack."""

    known: list[bytes]
    records: list[bytes] = field(factory=list)


@tagged("KeyProof")
@frozen
class KeyProof:
    proof: bytes


class Keyring:
    """It seals and opens as a `Cipher` does. In the first generation the bytes are the same."""

    def __init__(self, secret: Secret, founder: bytes, machine: Identity, entropy: Entropy) -> None:
        self.ownership, self.machine = Ownership(secret.gossip_id, founder.hex()), machine
        self.has_owner = bool(founder)
        self.first, self._entropy = secret.content, entropy
        self._mark = derive(secret.content, "generation mark", size=_MARK_SIZE)
        self._keys: dict[RecordId, bytes] = {}
        self._ciphers: dict[Generation, Cipher] = {}
        self._residents: dict[tuple[bytes, bytes], Resident] = {}
        self._authors: set[bytes] = set()  # these two are those of the residents that are in
        self._nodes: set[bytes] = set()

    @property
    def generation(self) -> Generation:
        return self.ownership.generation

    @property
    def chain(self) -> Chain:
        return Chain(self.ownership.beyond(), dict(self._keys))

    @property
    def residents(self) -> Collection[Resident]:
        return self._residents.values()

    @property
    def is_owner(self) -> bool:
        return self.machine.fingerprint in self.ownership.owners

    @property
    def is_expelled(self) -> bool:
        return self.machine.fingerprint in self.ownership.expelled

    @property
    def is_out(self) -> bool:
        """Whether this machine was expelled, or was on no list when the key changed."""
        return self.is_expelled or not self._holds(self.generation)

    # What comes in

    def handle_chain(self, chain: Chain, vouched: bool) -> bool:
        """Returns whether any record or key was new. `Ownership` explains `vouched`."""
        held = len(self._keys)
        is_new = self.ownership.handle_records(chain.records, vouched)
        if is_new or chain.keys:
            self._gather(dict(chain.keys))
        if is_new := is_new or len(self._keys) > held:
            self._authors, self._nodes = set(), set()
            for resident in self._residents.values():
                self._count(resident)
        return is_new

    def handle_resident(self, resident: Resident) -> None:
        """Its vouch must have been verified. An old profile cannot undo a later admission."""
        place = resident.key, resident.node
        if place not in self._residents or self.is_in(resident.vouch):
            self._residents[place] = resident
            self._count(resident)

    def _count(self, resident: Resident) -> None:
        if self.is_in(resident.vouch):
            self._nodes.add(resident.node)
            if resident.key not in self.ownership.banned:
                self._authors.add(resident.key)

    def _gather(self, offered: dict[RecordId, bytes]) -> None:
        """Latest first, since each key opens those before it."""
        for id in reversed(self.ownership.ids):
            record = self.ownership.record(id)
            if not record.commitment or id in self._keys:
                continue
            with suppress(Malformed):
                if not _fits(key := offered.get(id, b""), record):
                    key = unseal(self.machine, record.sealed.get(self.machine.key, b""))
                if _fits(key, record):
                    self._keys[id] = key
                    earlier = Cipher(key, self._entropy).open(record.earlier)
                    offered |= codec.decode(dict[bytes, bytes], earlier)

    # Who is in

    def is_in(self, vouch: Vouch) -> bool:
        if not self.generation or vouch.key in self.ownership.listed:
            return True
        if vouch.machine in self.ownership.expelled or not self._holds(self.generation):
            return False
        return hmac.compare_digest(vouch.admission, self.admission(vouch.key))

    def admits(self, author: bytes) -> bool:
        return not self.generation or author in self._authors

    def has_node(self, node: bytes) -> bool:
        return not self.generation or node in self._nodes

    def is_before_cutoff(self, log: bytes, position: tuple[int, int]) -> bool:
        """Whether an owner had a log this far when it put the log's author out."""
        cutoff = self.ownership.cutoffs.get(log)
        return cutoff is not None and position <= cutoff and position[1] <= cutoff[1]

    def admits_write(self, author: bytes, id: bytes) -> bool:
        return self.admits(author) or id[:WRITE_ID_SIZE] in self.ownership.kept_writes

    def admission(self, machine_key: bytes) -> bytes:
        """Empty for a machine that needs none."""
        if not self.generation or machine_key in self.ownership.listed or self.is_out:
            return b""
        return derive(self._key(self.generation), "admission", machine_key, 16)

    def proof(self, prover: bytes, verifier: bytes) -> bytes:
        """Shows one node to another that it has the current key. Empty if this one lacks it."""
        return b"" if self.is_out else derive(self._key(self.generation), "in", prover + verifier)

    def relay_seeds(self) -> list[bytes]:
        """Of the keys that show a relay the current generation, and then each that was replaced."""
        held = filter(self._holds, [self.generation, *self.ownership.replaced()])
        return [] if self.is_out else [derive(self._key(each), "relay generation") for each in held]

    # Sealing

    def seal(self, plain: bytes, context: bytes = b"") -> bytes:
        """A node that is out has no current key, and must let nothing that it seals leave it."""
        generation = () if self.is_out else self.generation
        sealed = self._cipher(generation).seal(plain, context)
        if not generation:
            return sealed
        return b"".join((self._mark, len(generation).to_bytes(2), *generation, sealed))

    def open(self, sealed: bytes, context: bytes = b"") -> bytes:
        generation, start = self._generation_of(sealed)
        if not self._holds(generation):
            raise KeyMissing("the data is under a key that has not reached this node")
        return self._cipher(generation).open(sealed[start:], context)

    def can_open(self, sealed: bytes) -> bool:
        return self._holds(self._generation_of(sealed)[0])

    def is_first_generation(self, sealed: bytes) -> bool:
        return not sealed.startswith(self._mark)

    def _generation_of(self, sealed: bytes) -> tuple[Generation, int]:
        if self.is_first_generation(sealed):
            return (), 0
        start = _MARK_SIZE + 2
        end = min(start + ID_SIZE * int.from_bytes(sealed[_MARK_SIZE:start]), len(sealed))
        return tuple(sealed[at : at + ID_SIZE] for at in range(start, end, ID_SIZE)), end

    def _holds(self, generation: Generation) -> bool:
        return all(id in self._keys for id in generation)

    def _key(self, generation: Generation) -> bytes:
        """The first key is part of every later one, so a gossip's password always matters."""
        parts = b"".join(self._keys[id] for id in generation)
        return derive(self.first, "generation", parts) if generation else self.first

    def _cipher(self, generation: Generation) -> Cipher:
        if generation not in self._ciphers:
            if len(self._ciphers) == _CIPHERS:
                self._ciphers.clear()
            self._ciphers[generation] = Cipher(self._key(generation), self._entropy)
        return self._ciphers[generation]

    # What an owner signs. Each counts once it is given to `handle_chain`.

    def sign_naming(self, owner: str) -> bytes:
        record = Record(self.machine.key, self.ownership.heads(), owners=(owner,))
        return self.ownership.sign(self.machine, record)

    def sign_generation(self, machine_keys: Iterable[bytes], removal: Removal) -> bytes:
        key, earlier = self._entropy(32), {id: self._keys[id] for id in self.generation}
        record = Record(
            self.machine.key,
            self.ownership.heads(),
            commitment=_commitment(key),
            sealed={machine: seal_to(machine, key) for machine in sorted(machine_keys)},
            earlier=Cipher(key, self._entropy).seal(codec.encode(earlier)),
            removal=removal,
        )
        return self.ownership.sign(self.machine, record)

    def sign_merge(self) -> bytes | None:
        """Two machines that different owners removed could pool their keys. This ends that."""
        lists = (self.ownership.record(id).sealed.keys() for id in self.generation)
        if not self.is_owner or self.is_out or len(self.generation) < 2:
            return None
        if any(each == self.ownership.listed for each in lists):
            return None
        return self.sign_generation(self.machines_in(), Removal())

    def machines_in(self) -> set[bytes]:
        """By key: this one, those on the list, and those that have come since."""
        come = (resident.vouch.key for resident in self.residents if self.is_in(resident.vouch))
        return {self.machine.key, *self.ownership.listed, *come}


def _commitment(key: bytes) -> bytes:
    return digest(b"generation\0" + key, 16)


def _fits(key: bytes, record: Record) -> bool:
    return len(key) == 32 and hmac.compare_digest(_commitment(key), record.commitment)

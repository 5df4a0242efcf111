"""What members put in envelopes, and in which box. Only members know either.

A parcel is a run of batches from one log, a piece of a blob that they name, or a copy of the shared
documents. One for a single member is sealed to that member whole, headers and token too, so the
other members can neither read nor delete it.

The boxes' names outlast a change of key, so that members who have heard of it and members who have
not still find each other's mail. What is in them is under the key of its day.
"""

from attrs import evolve, field, frozen, validators

from gossip.protocol import codec
from gossip.protocol.cipher import Cipher, Entropy, SealingKey, derive
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.keyring import Keyring
from gossip.protocol.keys.ownership import id_of
from gossip.protocol.logs.depot import MAX_BODY, MAX_LIFE, NAME_SIZE, Envelope, Kept, lock_of
from gossip.protocol.logs.exchange import Carried
from gossip.protocol.logs.log import START, Header, Log

MAX_BLOB = 8 << 20  # half of what a member keeps for one sender and recipient
MAX_DOCUMENTS = MAX_BODY * 7 // 8  # a copy must be one envelope, to be replaced whole
_BLOCK = 256  # bodies are padded to a multiple, which hides the length of a short message


@frozen
class Piece:
    hash: str = field(validator=validators.matches_re("[0-9a-f]{64}"))
    offset: int = field(validator=validators.ge(0))
    data: bytes


@frozen
class Parcel:
    items: list[Carried]
    prior: int | None = None  # ms: the age of the batch before these, if the sender has one
    piece: Piece | None = None
    token: bytes = b""  # deletes the envelope
    writes: list[bytes] = field(factory=list)  # to the documents


def fits_a_depot(size: int, recipient: bytes) -> bool:
    """Whether a blob is carried. A broadcast's must be smaller, as delivery does not free it."""
    return size <= (MAX_BLOB if recipient else MAX_BLOB // 8)


class Parcels:
    def __init__(self, keys: Keyring, entropy: Entropy) -> None:
        self._keys, self._key, self._entropy = keys, derive(keys.first, "depot"), entropy
        self._cipher = Cipher(derive(self._key, "envelope"), entropy)
        self._sender = SealingKey(entropy(32), entropy)
        # Registers have their own box, so that names come before their words, and so that no
        # flood of broadcasts leaves a profile without room.
        self.registers, self.broadcasts = self._name("registers"), self._name("broadcasts")
        self.documents = self._name("documents")
        self.records = self._name("records")  # of ownership

    def box_of(self, recipient: bytes) -> bytes:
        return self._name("box", recipient)

    def box_for(self, log: Log) -> bytes:
        if log.recipient:
            return self.box_of(log.recipient)
        return self.registers if log.subject else self.broadcasts

    def wrap(self, log: Log, parcel: Parcel, life: int, sealing_key: bytes) -> Envelope:
        if piece := parcel.piece:
            which = f"{piece.hash}/{piece.offset}".encode()
        else:
            which = b"" if log.subject else parcel.items[-1].batch.signature
        to = sealing_key if log.recipient else None
        return self._envelope(self.box_for(log), log.id + which, parcel, life, to)

    def wrap_documents(self, writes: list[bytes]) -> Envelope:
        return self._envelope(self.documents, b"", Parcel([], writes=writes), MAX_LIFE, None)

    def wrap_record(self, signed: bytes) -> Envelope:
        """Under the first key, since it is for those who lack the later ones."""
        lock, sealed = self._entropy(NAME_SIZE), self._cipher.seal(signed, self.records)
        return Envelope(self._name("slot", id_of(signed)), lock, MAX_LIFE, sealed)

    def unwrap_record(self, kept: Kept) -> bytes:
        return self._cipher.open(kept.body, self.records)

    def _envelope(
        self, box: bytes, slot: bytes, parcel: Parcel, life: int, sealing_key: bytes | None
    ) -> Envelope:
        token = self._entropy(NAME_SIZE)
        # What is for everyone keeps its token to itself, or any reader could delete it.
        body = (
            codec.encode(parcel if sealing_key is None else evolve(parcel, token=token)) + b"\x80"
        )
        body += bytes(-len(body) % _BLOCK)
        if sealing_key is not None:
            body = self._sender.seal(sealing_key, body, box)
        if self._keys.is_out:
            raise Refusal("this machine lacks the gossip's current key")
        sealed = (self._keys if self._keys.generation else self._cipher).seal(body, box)
        return Envelope(self._name("slot", slot), lock_of(token), life, sealed)

    def unwrap(self, box: bytes, kept: Kept, keys: list[SealingKey]) -> Parcel:
        """`keys` are the box's owner's. A public box has none."""
        is_first = self._keys.is_first_generation(kept.body)
        body = (self._cipher if is_first else self._keys).open(kept.body, box)
        if box not in (self.registers, self.broadcasts, self.documents):
            if not (key := next((key for key in keys if key.fits(body)), None)):
                raise Malformed("the envelope is sealed to another key")
            body = key.open(body, box)
        return codec.decode(Parcel, body.rstrip(b"\0")[:-1])

    def _name(self, label: str, context: bytes = b"") -> bytes:
        return derive(self._key, label, context, NAME_SIZE)


def arrived(parcel: Parcel, held: int, now: float, retention: float) -> list[Carried]:
    """A parcel's batches, older by the time that a depot has held them.

    If all that came before them has expired, they may skip it, and the reader reports a gap. Only
    the depot knows how long it has held them, so the author's clock must agree: otherwise a depot
    could make us give up on mail by lying.
    """
    held = max(0, held)
    items = [evolve(item, age=item.age + held) for item in parcel.items]
    if items and parcel.prior is not None:
        signed_at = codec.decode(Header, items[0].batch.signed).time
        by_author = now * 1000 - signed_at + parcel.prior - parcel.items[0].age
        if min(parcel.prior + held, by_author) >= retention * 1000:
            items[0] = evolve(items[0], since=START)
    return items

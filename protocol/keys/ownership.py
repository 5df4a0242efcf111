"""Ownership: the signed records that say who owns a gossip, and which machines are in it.

Each record names the latest ones that its signer had, so two owners who act at once make a fork,
and not a conflict. What holds is a function of the set of records alone: every removal is in
force, and a machine is in only if each of the latest lists has it.

Nothing in a record can show whether an owner signed it before or after its own removal. So one by
an expelled owner counts only if a remaining member vouches for it by passing it on, or a remaining
owner by building on it.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain

from attrs import field, frozen

from gossip.protocol import codec
from gossip.protocol.cipher import digest
from gossip.protocol.errors import Malformed, TooLarge
from gossip.protocol.keys.identity import Identity, fingerprint, verify

type RecordId = bytes

ID_SIZE = 16
WRITE_ID_SIZE = 10
MAX_RECORD = 900 << 10  # bytes, so that one fits an envelope
MAX_RECORDS, MAX_TOTAL = 512, 3 << 20  # all fit one message on a link
_SLACK = 1.25  # records that each fitted where they were signed may pass the limits together


@frozen
class Removal:
    """Who is expelled, and how much stands of what was written by those who are no longer in."""

    machines: tuple[str, ...] = ()
    identities: tuple[
        bytes, ...
    ] = ()  # their keys were on those machines, so they are out anywhere
    logs: dict[bytes, tuple[int, int]] = field(factory=dict)  # the last position of each
    writes: tuple[bytes, ...] = ()  # the starts of the ids of writes to the documents


@frozen
class Record:
    """It names owners or, if it has a commitment, starts a generation."""

    signer: bytes
    parents: tuple[RecordId, ...]
    owners: tuple[str, ...] = ()
    commitment: bytes = b""  # to the new key
    sealed: dict[bytes, bytes] = field(factory=dict)  # that key, for each machine that is in
    earlier: bytes = b""  # the keys that it succeeds, under the new one
    removal: Removal = field(factory=Removal)


@frozen
class _Held:
    record: Record
    signed: bytes
    ancestors: frozenset[RecordId]


class Ownership:
    def __init__(self, gossip: bytes, founder: str) -> None:
        """With no `founder`, no record is ever valid."""
        self._gossip, self._founder = gossip, founder
        self._held: dict[RecordId, _Held] = {}  # parents come first
        self.owners: frozenset[str] = frozenset()
        self._derive()

    @property
    def ids(self) -> list[RecordId]:
        return list(self._held)

    def record(self, id: RecordId) -> Record:
        return self._held[id].record

    def beyond(self, known: Collection[RecordId] = ()) -> list[bytes]:
        """As they were signed, parents first."""
        return [held.signed for id, held in self._held.items() if id not in known]

    def heads(self, among: Iterable[RecordId] | None = None) -> tuple[RecordId, ...]:
        ids = set(self._held if among is None else among)
        return tuple(sorted(ids.difference(*(self._held[id].ancestors for id in ids))))

    def replaced(self) -> list[tuple[RecordId, ...]]:
        """The generations that a later record has ended, the latest first."""
        starts = {id: held for id, held in self._held.items() if held.record.commitment}
        ended = (self.heads(held.ancestors & starts.keys()) for held in reversed(starts.values()))
        branches = ((id,) for id in reversed(starts) if id not in self.generation)
        return list(dict.fromkeys(chain(ended, branches)))

    def sign(self, owner: Identity, record: Record) -> bytes:
        """It counts once it is given to `handle_records`."""
        body = codec.encode(record)
        signed = owner.sign("ownership", self._gossip + body) + body
        if not self._has_room(self._held, signed, 1):
            raise TooLarge(
                "this gossip has no room for another change of members; create a new one"
            )
        return signed

    def handle_records(self, records: Iterable[bytes], vouched: bool) -> bool:
        """Take what is valid, in the order given. Returns whether anything was new."""
        valid, before = self._validated(records), len(self._held)
        for id, held in valid.items():
            if id not in self._held and (vouched or fingerprint(held.record.signer) in self.owners):
                self._held |= {a: valid[a] for a in valid if a in held.ancestors or a == id}
                self.owners = self._owners_of(self._held)
        if is_new := len(self._held) > before:
            self._derive()
        return is_new

    def _validated(self, records: Iterable[bytes]) -> dict[RecordId, _Held]:
        """Ours, and those that an owner could have signed, given only what they name."""
        valid, waiting = dict(self._held), dict[RecordId, tuple[Record, bytes]]()
        for signed in records:
            if (id := id_of(signed)) not in valid and len(waiting) < _SLACK * MAX_RECORDS:
                with suppress(Malformed):
                    record = codec.decode(Record, signed[64:])
                    verify(record.signer, "ownership", self._gossip + signed[64:], signed[:64])
                    waiting[id] = record, signed
        while id := next((i for i, (r, _) in waiting.items() if valid.keys() >= {*r.parents}), b""):
            record, signed = waiting.pop(id)
            ancestors = frozenset(record.parents).union(
                *(valid[parent].ancestors for parent in record.parents)
            )
            owners = self._owners_of({a: held for a, held in valid.items() if a in ancestors})
            if fingerprint(record.signer) in owners and self._has_room(valid, signed, _SLACK):
                valid[id] = _Held(record, signed, ancestors)
        return valid

    @staticmethod
    def _has_room(held: dict[RecordId, _Held], signed: bytes, slack: float) -> bool:
        total = len(signed) + sum(len(each.signed) for each in held.values())
        fits = len(held) < slack * MAX_RECORDS and total <= slack * MAX_TOTAL
        return fits and len(signed) <= MAX_RECORD

    def _owners_of(self, held: dict[RecordId, _Held]) -> frozenset[str]:
        """An expelled owner's naming of another stands only if whoever expelled it knew of that."""
        knew: dict[str, frozenset[RecordId]] = {}
        for each in held.values():
            for machine in each.record.removal.machines:
                knew[machine] = knew.get(machine, each.ancestors) & each.ancestors
        owners = {self._founder} - {""}
        namings = [(id, each) for id, each in held.items() if each.record.owners]
        # Every node must take them in the same order, whichever it heard of first.
        for id, each in sorted(namings, key=lambda pair: (len(pair[1].ancestors), pair[0])):
            signer = fingerprint(each.record.signer)
            if signer in owners and (signer not in knew or id in knew[signer]):
                owners.update(each.record.owners)
        return frozenset(owners - knew.keys())

    def _derive(self) -> None:
        self.owners = self._owners_of(self._held)
        # The records whose keys together make the current one. Before any removal there are none.
        self.generation = self.heads(i for i, held in self._held.items() if held.record.commitment)
        removals = [held.record.removal for held in self._held.values()]
        self.removals = sum(bool(each.machines or each.identities) for each in removals)
        self.expelled = frozenset(machine for each in removals for machine in each.machines)
        self.banned = frozenset(key for each in removals for key in each.identities)
        self.kept_writes = frozenset(write for each in removals for write in each.writes)
        self.cutoffs: dict[bytes, tuple[int, int]] = {}
        for log, position in (pair for each in removals for pair in each.logs.items()):
            self.cutoffs[log] = max(position, self.cutoffs.get(log, position))
        lists = [self.record(id).sealed for id in self.generation]
        self.listed = frozenset(
            key
            for key in (lists[0] if lists else ())
            if all(key in each for each in lists) and fingerprint(key) not in self.expelled
        )


def id_of(signed: bytes) -> RecordId:
    return digest(signed[64:], ID_SIZE)

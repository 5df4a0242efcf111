"""Turning entries into signed, encrypted batches, and batches back into entries."""

import math
import os
from collections.abc import Iterator

from attrs import evolve

from gossip.actors.scopes.scopes import Member, Node
from gossip.actors.store.logs import Arrival, Reader
from gossip.protocol import codec
from gossip.protocol.cipher import SealingKey, digest
from gossip.protocol.errors import Malformed, TooLarge
from gossip.protocol.logs import admission
from gossip.protocol.logs.entries import MAX_ENTRY, PROFILE, Profile
from gossip.protocol.logs.exchange import Accepted
from gossip.protocol.logs.heads import Heads
from gossip.protocol.logs.log import MAX_ENTRIES, MAX_PAYLOAD, Batch, Header, Log, LogId, next_epoch

_BATCH_SIZE = MAX_PAYLOAD - MAX_ENTRY - (32 << 10)  # leaves room for one more entry, and framing


class BatchCodec:
    """The topic actor's own. It changes nothing: its arrivals count once they are committed."""

    def __init__(self, node: Node, heads: Heads) -> None:
        self._node, self._heads = node, heads
        self._keys = node.keys
        self._sender_key = SealingKey(os.urandom(32), os.urandom)  # never stored
        self._epochs: dict[LogId, int] = {}  # opened by this run of the actor

    def write(
        self, member: Member, log: Log, encoded: list[bytes], sealing_key: bytes | None
    ) -> list[Arrival]:
        now, after = self._node.home.clock(), self._heads.at(log.id)
        mark = self._heads.marks.get(log.id, b"")
        if not self._heads.is_open(log.id, self._epochs.get(log.id, -1)):
            chance = int.from_bytes(os.urandom(4))
            self._epochs[log.id] = next_epoch(self._heads.latest_epoch(log.id), now, chance)
        if log.subject == PROFILE:  # it can open what it sealed, so it rotates with the others
            self._sender_key = SealingKey(os.urandom(32), os.urandom)
        arrivals, epoch, readers = [], self._epochs[log.id], self._readers(log, now)
        for entries in _split(encoded):
            payload = codec.encode(entries)
            if sealing_key:
                payload = self._sender_key.seal(sealing_key, payload, log.id)
            payload = self._keys.seal(payload, log.id)
            header = Header(log, after, epoch, len(entries), int(now * 1000), digest(payload), mark)
            batch = Batch.sign(member.identity, header, payload)
            arrivals.append(Arrival(self._node.row, header, batch, now, entries, readers))
            if log.subject == PROFILE:
                admission.admit(self._keys, header, batch)  # so that it knows its own residents
            after, mark = header.last, batch.mark
        return arrivals

    def open(self, accepted: Accepted) -> Arrival:
        header, batch, lost = accepted.header, accepted.carried.batch, accepted.lost
        log, entries = header.log, []
        try:
            if batch.payload:
                payload = self._keys.open(batch.payload, log.id)
                if log.recipient:
                    keys = self._node.members[log.recipient].sealing_keys
                    key = next((key for key in keys if key.fits(payload)), keys[-1])
                    payload = key.open(payload, log.id)
                entries = codec.decode(list[bytes], payload)
                if len(entries) != header.count:
                    raise Malformed("the batch does not match its header")
                if log.subject == PROFILE and not self._keys.admits(log.author):
                    entries = [codec.encode(evolve(codec.decode(Profile, entries[0]), left=True))]
        except Malformed:
            entries, lost = [], lost + header.count
        now = self._node.home.clock()
        written, readers = accepted.written(now), self._readers(log, now)
        return Arrival(self._node.row, header, batch, written, entries, readers, lost)

    def _readers(self, log: Log, now: float) -> list[Reader]:
        # A join in the future means that our clock has gone back, and must hide nothing.
        return [
            Reader(member.row, key, member.joined if member.joined <= now else -math.inf)
            for key, member in self._node.members.items()
            if key == log.recipient or (not log.recipient and key != log.author)
        ]


def _split(encoded: list[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for entry in encoded:
        if len(entry) > MAX_ENTRY:
            raise TooLarge(f"the message is over {MAX_ENTRY >> 10} KiB; attach its bulk as a file")
        batch.append(entry)
        size += len(entry)
        if size >= _BATCH_SIZE or len(batch) == MAX_ENTRIES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

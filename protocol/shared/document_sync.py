"""How neighbours keep their documents the same.

A node says what it has as a hash for each of 256 buckets. Its neighbour answers with the writes in
the buckets that differ, and from then on passes on each write that is new to it. Both go in clock
order, so a node that has one write of a writer has seen all that writer's earlier ones.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from attrs import frozen

from gossip.protocol import codec
from gossip.protocol.cipher import digest
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.keys.keyring import Keyring
from gossip.protocol.logs.exchange import NodeId
from gossip.protocol.shared.document import Changes, Deferred, Documents, Write, id_of
from gossip.protocol.tags import tagged

_CHUNK = 128 << 10
_FIRST_RETRY, _LAST_RETRY = 1.0, 300.0
_CONTEXT = b"documents"


@tagged("DocumentSummary")
@frozen
class DocumentSummary:
    buckets: dict[bytes, bytes]


@tagged("DocumentWrites")
@frozen
class DocumentWrites:
    sealed: bytes
    is_answer: bool = False
    is_last: bool = False  # of an answer


Message = DocumentSummary | DocumentWrites


class Sync:
    def __init__(self, documents: Documents, content: Keyring) -> None:
        self._documents, self._content = documents, content
        self.blocked: Collection[str] = ()  # the fingerprints whose writes are not taken
        self._neighbours: set[NodeId] = set()
        self._followers: set[NodeId] = set()  # those that we have answered
        self._askers: dict[NodeId, DocumentSummary] = {}
        self._to_ask: set[NodeId] = set()
        self._sources: dict[bytes, NodeId] = {}
        self._retry_at, self._pause = math.inf, _FIRST_RETRY
        self._buckets: dict[bytes, bytes] | None = None
        self.awaited: set[NodeId] = set()  # those whose first answer has yet to end

    def handle_up(self, node: NodeId) -> None:
        self.handle_down(node)
        for nodes in (self._neighbours, self._to_ask, self.awaited):
            nodes.add(node)

    def handle_down(self, node: NodeId) -> None:
        self._askers.pop(node, None)
        for nodes in (self._neighbours, self._followers, self._to_ask, self.awaited):
            nodes.discard(node)

    def handle_message(self, node: NodeId, message: Message, now: float, wall: float) -> None:
        if isinstance(message, DocumentSummary):
            self._askers[node] = message
            return
        if not self._content.can_open(message.sealed):
            self._retry_at = min(self._retry_at, now + _FIRST_RETRY)
            return
        writes = codec.decode(list[bytes], self._content.open(message.sealed, _CONTEXT))
        self.handle_writes(node, writes, now, wall)
        if message.is_last:
            self.awaited.discard(node)

    def handle_writes(self, source: NodeId, writes: list[bytes], now: float, wall: float) -> None:
        for signed in writes:
            if id_of(signed) not in self._documents.writes:
                self._take(source, Write.read(signed), now, wall)

    def poll_deadline(self) -> float:
        return self._retry_at

    def handle_timer(self) -> None:
        self._retry_at, self._pause = math.inf, min(2 * self._pause, _LAST_RETRY)
        self._to_ask |= self._neighbours

    def poll_sends(self, stored: Changes) -> Iterator[tuple[NodeId, Message]]:
        """What to send, now that these changes are stored."""
        if stored.added or stored.removed:
            self._buckets = None
        sources, self._sources = self._sources, {}
        for node in self._followers if stored.added else ():
            fresh = [write for id, write in stored.added.items() if sources.get(id) != node]
            yield from ((node, DocumentWrites(chunk)) for chunk in self._chunks(fresh) if fresh)
        if any(not write.path for write in stored.added.values()):
            self._to_ask |= self._neighbours  # a sweep can bring out what a deletion had masked
        while self._to_ask:
            yield self._to_ask.pop(), DocumentSummary(self._summary())
        while self._askers:
            node, theirs = self._askers.popitem()
            differing = {
                at for at, hash in self._summary().items() if theirs.buckets.get(at) != hash
            }
            writes = self._documents.writes.values() if differing else ()
            chunks = self._chunks(write for write in writes if write.id[:1] in differing)
            for number, chunk in enumerate(chunks, 1):
                yield node, DocumentWrites(chunk, True, number == len(chunks))
            self._followers.add(node)

    def _take(self, node: NodeId, write: Write, now: float, wall: float) -> None:
        write.verify(self._documents.gossip)
        if fingerprint(write.author) in self.blocked:
            return
        try:
            if not self._content.admits_write(write.author, write.id):
                raise Deferred("its author's profile may be on its way")
            self._documents.handle_write(write, wall)
            self._sources[write.id] = node
        except Deferred:
            self._retry_at = min(self._retry_at, now + self._pause)

    def _summary(self) -> dict[bytes, bytes]:
        if self._buckets is None:
            ids = defaultdict(list)
            for id in sorted(self._documents.writes):
                ids[id[:1]].append(id)
            self._buckets = {at: digest(b"".join(bucket), 16) for at, bucket in ids.items()}
        return self._buckets

    def _chunks(self, writes: Iterable[Write]) -> list[bytes]:
        chunks: list[list[bytes]] = [[]]
        size = 0
        for write in sorted(writes, key=lambda write: write.clock):
            if size >= _CHUNK:
                chunks.append([])
                size = 0
            chunks[-1].append(write.signed)
            size += len(write.signed)
        return [self._content.seal(codec.encode(chunk), _CONTEXT) for chunk in chunks]

"""Spreading records of ownership over links, and ending the links of those who are out."""

from collections.abc import Collection, Iterator

from attrs import define

from gossip.protocol.keys.keyring import Chain, Generation, KeyRecords, Keyring
from gossip.protocol.keys.ownership import RecordId


@define
class _Neighbour:
    proved: Generation  # whose key it had when it linked
    has: set[RecordId]  # by its own word
    told: set[RecordId]  # all that we have said we have


class Spread:
    def __init__(self, keys: Keyring) -> None:
        self._keys = keys
        self._neighbours: dict[bytes, _Neighbour] = {}

    def handle_up(self, node: bytes, shared: Collection[RecordId], proved: Generation) -> None:
        self._neighbours[node] = _Neighbour(proved, {*shared}, {*shared})

    def handle_down(self, node: bytes) -> None:
        self._neighbours.pop(node, None)

    def handle_message(self, node: bytes, message: KeyRecords) -> bool:
        """Returns whether the keyring has changed."""
        if node not in self._neighbours:
            return False
        self._neighbours[node].has = set(message.known)
        return self._keys.handle_chain(Chain(message.records), vouched=self._is_in(node))

    def told(self, record: RecordId) -> dict[bytes, bool]:
        """For each neighbour, whether it has said that it has a record."""
        return {node: record in each.has for node, each in self._neighbours.items()}

    def poll_sends(self) -> Iterator[tuple[bytes, KeyRecords | None]]:
        """With no message, the link to that node must be closed."""
        ids = self._keys.ownership.ids
        for node, neighbour in list(self._neighbours.items()):
            if self._keys.is_out or not self._is_in(node):
                del self._neighbours[node]
                yield node, None
            elif not neighbour.told.issuperset(ids):
                lacking = self._keys.ownership.beyond(neighbour.has | neighbour.told)
                neighbour.told.update(ids)
                yield node, KeyRecords(ids, lacking)

    def _is_in(self, node: bytes) -> bool:
        return self._neighbours[node].proved == self._keys.generation or self._keys.has_node(node)

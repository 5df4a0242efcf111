"""One iterative lookup: ask ever closer nodes, until the closest few have all answered."""

from collections.abc import Iterable

from gossip.protocol.addresses import Address, remoteness
from gossip.protocol.dht.krpc import Contact
from gossip.protocol.dht.table import K, distance

_PARALLEL = 4
_MAX_QUERIES = 96  # some three times what millions of nodes need, so that liars cannot lead us on


class Walk:
    def __init__(self, target: bytes, starts: Iterable[Contact]) -> None:
        self.target = target
        self._distances: dict[Address, int] = {}  # of those that have not failed us
        self._asked: set[Address] = set()
        self._waiting: set[Address] = set()
        self._tokens: dict[Address, bytes] = {}
        self._hosts: set[str] = set()
        self._learn(starts)

    @property
    def is_over(self) -> bool:
        return not self._next() and self._waiting.isdisjoint(self._closest())

    @property
    def holders(self) -> dict[Address, bytes]:
        """The closest nodes that gave us a token to announce with."""
        closest = sorted(self._tokens, key=self._distances.__getitem__)[:K]
        return {address: self._tokens[address] for address in closest}

    def handle_answer(self, sender: Contact, token: bytes, closer: list[Contact]) -> None:
        self._waiting.discard(sender.address)
        self._distances[sender.address] = distance(sender.id, self.target)
        if token:
            self._tokens[sender.address] = token
        self._learn(closer[: 2 * K])

    def handle_silent(self, address: Address) -> None:
        self._waiting.discard(address)
        del self._distances[address]

    def poll_queries(self) -> list[Address]:
        due = self._next()[: _PARALLEL - len(self._waiting)]
        self._asked.update(due)
        self._waiting.update(due)
        return due

    def _learn(self, contacts: Iterable[Contact]) -> None:
        for id, address in contacts:
            # One port for each host on the internet, or a single machine could be every holder.
            is_crowded = address[0] in self._hosts and remoteness(address) == 2
            if address not in self._asked and not is_crowded:
                self._hosts.add(address[0])
                self._distances.setdefault(address, distance(id, self.target))

    def _closest(self) -> list[Address]:
        return sorted(self._distances, key=self._distances.__getitem__)[:K]

    def _next(self) -> list[Address]:
        unasked = [address for address in self._closest() if address not in self._asked]
        return unasked[: _MAX_QUERIES - len(self._asked)]

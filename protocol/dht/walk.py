"""One iterative lookup: ask ever closer nodes, until the closest few have all answered.

About half of the nodes that others name are dead. So, as in libtorrent, a query that is slow gives
up its place to another, though its answer is still taken, and only queries to the closest nodes
count against the parallelism.

Nodes that choose their own ids can claim to be the closest to any key, and name only each other.
So the walk has two lanes. The trusted one has nodes whose ids follow from their addresses (BEP 42),
and these hold the key. The doubtful one has the rest, and whoever only they have named. It helps to
find the way, since many honest nodes predate the rule, and holds the key only for want of others.
"""

from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto

from attrs import define, field

from gossip.protocol.addresses import Address, remoteness
from gossip.protocol.dht.krpc import Contact
from gossip.protocol.dht.table import K, distance, is_secure

_PARALLEL = 5  # in each lane; libtorrent's default
# For each lane: twice what millions of nodes, half of them dead, need. Liars cannot lead us on.
_MAX_QUERIES = 160


class _State(Enum):
    NEW = auto()
    ASKED = auto()
    SLOW = auto()
    ANSWERED = auto()
    SILENT = auto()


@define
class _Candidate:
    address: Address
    distance: int
    trusted: bool
    state: _State = _State.NEW
    token: bytes = b""
    machine: object = field(init=False)

    def __attrs_post_init__(self) -> None:
        # A host on the internet counts once, or with many ports it could be every holder.
        self.machine = self.address[0] if remoteness(self.address) == 2 else self.address


class Walk:
    def __init__(self, target: bytes, starts: Iterable[Contact]) -> None:
        self.target = target
        self._candidates: dict[Address, _Candidate] = {}
        self._routers: set[Address] = set()
        self._ports: dict[str, Address] = {}  # the one that is trusted, for each host
        self._queries = Counter[bool]()  # by lane
        self._learn(starts, vouched=True)

    @property
    def is_settled(self) -> bool:
        """Only slow answers are outstanding, and most of those never come."""
        return all(each.state is _State.SLOW for each in self._awaited())

    @property
    def is_over(self) -> bool:
        return not self._awaited()

    @property
    def holders(self) -> dict[Address, bytes]:
        """The best nodes that gave us a token to announce with, the closest first."""
        willing = [each for each in self._candidates.values() if each.token]
        best: dict[object, _Candidate] = {}
        for each in sorted(willing, key=lambda each: (not each.trusted, each.distance)):
            best.setdefault(each.machine, each)
        return {each.address: each.token for each in list(best.values())[:K]}

    def handle_routers(self, routers: Iterable[Address]) -> None:
        """Their ids are unknown. Taking them for the closest has them asked first."""
        for address in routers:
            self._routers.add(address)
            self._candidates.setdefault(address, _Candidate(address, 0, trusted=True))

    def handle_answer(self, sender: Contact, token: bytes, closer: list[Contact]) -> None:
        asked = self._candidates[sender.address]
        asked.state, asked.token = _State.ANSWERED, token
        asked.distance, asked.trusted = distance(sender.id, self.target), self._earns_trust(sender)
        self._learn(closer[: 2 * K], vouched=asked.trusted or sender.address in self._routers)

    def handle_slow(self, address: Address) -> None:
        self._candidates[address].state = _State.SLOW

    def handle_silent(self, address: Address) -> None:
        self._candidates[address].state = _State.SILENT

    def poll_queries(self) -> list[Address]:
        due = []
        for lane in self._lanes():
            prompt = [each for each in self._front(lane) if each.state is not _State.SLOW]
            for each in prompt[:_PARALLEL]:
                if each.state is _State.NEW and self._queries[lane] < _MAX_QUERIES:
                    each.state = _State.ASKED
                    self._queries[lane] += 1
                    due.append(each.address)
        return due

    def _learn(self, contacts: Iterable[Contact], vouched: bool) -> None:
        for contact in contacts:
            known = self._candidates.get(contact.address)
            if not known or (known.state is _State.NEW and not known.trusted):
                self._candidates[contact.address] = _Candidate(
                    contact.address,
                    distance(contact.id, self.target),
                    trusted=vouched and self._earns_trust(contact),
                )

    def _earns_trust(self, contact: Contact) -> bool:
        address = contact.address
        if remoteness(address) < 2:
            return True
        return is_secure(contact) and self._ports.setdefault(address[0], address) == address

    def _awaited(self) -> list[_Candidate]:
        return [each for lane in self._lanes() for each in self._front(lane)]

    def _lanes(self) -> tuple[bool, ...]:
        """The doubtful lane closes when the trusted one has all but arrived."""
        answered = sum(each.trusted and bool(each.token) for each in self._candidates.values())
        arrived = answered >= K and all(each.state is _State.SLOW for each in self._front(True))
        return (True,) if arrived else (True, False)

    def _front(self, lane: bool) -> list[_Candidate]:
        """Those in a lane that may yet answer, and are closer than the Kth that has."""
        is_spent = self._queries[lane] >= _MAX_QUERIES
        awaited = (_State.ASKED, _State.SLOW, *(() if is_spent else (_State.NEW,)))
        members = (each for each in self._candidates.values() if each.trusted is lane)
        front, answered = [], set()
        for each in sorted(members, key=lambda each: each.distance):
            if each.state in awaited:
                front.append(each)
            elif each.token:
                answered.add(each.machine)
                if len(answered) == K:
                    break
        return front

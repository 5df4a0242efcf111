"""Kademlia's routing table, and the rule that ties a node's id to its address."""

from heapq import nsmallest
from ipaddress import ip_address

from attrs import define

from gossip.protocol.addresses import Address, remoteness
from gossip.protocol.dht.krpc import Contact

K = 8  # nodes in a bucket, and nodes that hold each key
_QUESTIONABLE = 15 * 60.0  # BEP 5: unheard for this long, a node may give up its place
_MAX_FAILURES = 2
_MASKS = frozendict({4: bytes.fromhex("030f3fff"), 6: bytes.fromhex("0103070f1f3f7fff")})  # BEP 42


def distance(one: bytes, other: bytes) -> int:
    return int.from_bytes(one) ^ int.from_bytes(other)


def id_for(host: str, random: bytes) -> bytes:
    """BEP 42: the first 21 bits follow from the address, so nobody can choose where to sit."""
    ip = ip_address(host)
    masked = bytearray(a & b for a, b in zip(ip.packed, _MASKS[ip.version], strict=False))
    masked[0] |= (random[-1] & 7) << 5
    prefix = (_crc32c(masked) >> 8) & ~7 | random[2] & 7
    return prefix.to_bytes(3) + random[3:]


def is_secure(contact: Contact) -> bool:
    """Whether a node's id follows from its address. BEP 42 excuses those on private networks."""
    id, address = contact
    return remoteness(address) < 2 or id_for(address[0], id) == id


def _crc32c(data: bytearray) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


@define
class _Entry:
    id: bytes
    heard: float
    secure: bool
    failures: int = 0


class Table:
    """It holds only nodes that have answered us."""

    def __init__(self, id: bytes) -> None:
        self.id = id
        self._entries: dict[Address, _Entry] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, address: Address) -> bool:
        return address in self._entries

    @property
    def has_secure(self) -> bool:
        return any(entry.secure for entry in self._entries.values())

    def has_room(self, id: bytes) -> bool:
        return len(self._bucket(id)) < K

    def handle_answered(self, contact: Contact, now: float) -> None:
        id, address = contact
        self._entries.pop(address, None)
        # One place for each host on the internet, or a single machine could fill the table.
        crowded = remoteness(address) == 2 and any(host == address[0] for host, _ in self._entries)
        if id == self.id or crowded:
            return
        entry = _Entry(id, now, is_secure(contact))
        if len(bucket := self._bucket(id)) >= K:
            worst = min(bucket, key=lambda at: (self._entries[at].secure, self._entries[at].heard))
            old = self._entries[worst]
            if entry.secure <= old.secure and now - old.heard < _QUESTIONABLE:
                return
            del self._entries[worst]
        self._entries[address] = entry

    def handle_silent(self, address: Address) -> None:
        if entry := self._entries.get(address):
            entry.failures += 1
            # The last few stay: when all fall silent at once, it is we who are offline.
            if entry.failures >= _MAX_FAILURES and len(self._entries) > K:
                del self._entries[address]

    def closest(self, target: bytes, count: int = K) -> list[Contact]:
        """Those that answered their last query come first."""
        ranked = nsmallest(
            count,
            self._entries.items(),
            key=lambda item: (item[1].failures > 0, distance(item[1].id, target)),
        )
        return [Contact(entry.id, address) for address, entry in ranked]

    def _bucket(self, id: bytes) -> list[Address]:
        depth = distance(id, self.id).bit_length()
        return [
            address
            for address, entry in self._entries.items()
            if distance(entry.id, self.id).bit_length() == depth
        ]

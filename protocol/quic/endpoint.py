"""Routes datagrams to connections, and admits only clients that prove a secret."""

import hmac
from collections import defaultdict

from attrs import frozen

from gossip.protocol.addresses import Address
from gossip.protocol.quic.connection import Connection, Entropy
from gossip.protocol.quic.packets import ID_SIZE, MIN_DATAGRAM, Level, Packet, split_datagram
from gossip.protocol.quic.tls import Credentials

MAX_CONNECTIONS = 1024


@frozen(eq=False)
class Realm:
    """Those who share a secret. It shows in the first packet's token, and in their certificates."""

    token_key: bytes
    credentials: Credentials

    def token(self, original_id: bytes) -> bytes:
        return hmac.digest(self.token_key, original_id, "sha256")[:16]


class Endpoint:
    def __init__(self, entropy: Entropy) -> None:
        self._entropy = entropy
        self._routes: dict[bytes, Connection] = {}
        self.realms: set[Realm] = set()
        self.connections: dict[Connection, Realm] = {}

    def connect(self, realm: Realm, address: Address, now: float) -> Connection:
        original_id = self._entropy(ID_SIZE)
        return self._add(realm, address, original_id, realm.token(original_id), now)

    def handle_datagrams(
        self, received: list[tuple[bytes, Address]], now: float
    ) -> tuple[dict[Connection, Address], list[tuple[bytes, Address]]]:
        """The connections that heard something, and from where; and what was for none of ours."""
        runs: dict[tuple[Connection, Address, Level], list[Packet]] = defaultdict(list)
        strays = []
        for datagram, address in received:
            connection = None
            for packet in split_datagram(datagram):
                connection = connection or self._routes.get(packet.destination)
                if connection is None and len(datagram) >= MIN_DATAGRAM:
                    connection = self._admit(packet, address, now)
                if connection is None:
                    break
                if len(datagram) < MIN_DATAGRAM and packet.token:
                    continue  # a client must pad every Initial (RFC 9000 §14.1)
                runs[connection, address, packet.level].append(packet)
            if connection is None:
                strays.append((datagram, address))
        for (connection, address, _), packets in runs.items():
            connection.handle_packets(packets, address, now)
        return {connection: address for connection, address, _ in runs}, strays

    def forget(self, connection: Connection) -> None:
        del self.connections[connection], self._routes[connection.local_id]
        if not connection.is_client:
            del self._routes[connection.original_id]

    def _admit(self, packet: Packet, address: Address, now: float) -> Connection | None:
        if packet.level is Level.INITIAL and len(self.connections) < MAX_CONNECTIONS:
            for realm in self.realms:
                if hmac.compare_digest(packet.token, realm.token(packet.destination)):
                    connection = self._add(realm, address, packet.destination, None, now)
                    self._routes[packet.destination] = connection
                    return connection
        return None

    def _add(
        self, realm: Realm, address: Address, original_id: bytes, token: bytes | None, now: float
    ) -> Connection:
        connection = Connection(realm.credentials, address, original_id, token, self._entropy, now)
        self._routes[connection.local_id] = connection
        self.connections[connection] = realm
        return connection

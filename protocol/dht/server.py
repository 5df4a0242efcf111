"""Our share of the DHT's work: answering other nodes, at a bounded rate and in bounded memory."""

import hmac

from attrs import evolve

from gossip.protocol.addresses import Address, is_ipv6, remoteness
from gossip.protocol.cipher import derive
from gossip.protocol.dht import krpc
from gossip.protocol.dht.krpc import Body, Message
from gossip.protocol.dht.table import Table

ANSWERS_A_SECOND = 50
_TOKEN_PERIOD = 5 * 60.0  # BEP 5: the secret changes this often, and the one before still counts
_PEER_LIFETIME = 30 * 60.0
_MAX_KEYS, _MAX_PEERS = 256, 32
_MAX_PEERS6 = 24  # in an answer, which BEP 32 limits to 1,024 bytes
_BAD_QUERY, _UNKNOWN_METHOD = (203, b"Protocol Error"), (204, b"Method Unknown")


class Server:
    def __init__(self, table: Table, secret: bytes) -> None:
        self._table, self._secret = table, secret
        self._peers: dict[bytes, dict[Address, float]] = {}  # both with the oldest first
        self._second = self._answered = 0

    def answer(self, query: Message, source: Address, now: float) -> Message | None:
        if int(now) != self._second:
            self._second, self._answered = int(now), 0
        self._answered += 1
        if self._answered > ANSWERS_A_SECOND:
            return None
        result = self._serve(query.q, query.a, source, now)
        if not isinstance(result, Body):
            return Message(query.t, krpc.ERROR, e=result)
        body = evolve(result, id=self._table.id)
        return Message(query.t, krpc.RESPONSE, r=body, ip=krpc.pack_address(source))

    def peers(self, key: bytes, now: float) -> list[Address]:
        return [peer for peer, until in self._peers.get(key, {}).items() if until > now]

    def _serve(
        self, method: bytes, asked: Body, source: Address, now: float
    ) -> Body | tuple[int, bytes]:
        if method not in (krpc.PING, krpc.FIND_NODE, krpc.GET_PEERS, krpc.ANNOUNCE):
            return _UNKNOWN_METHOD
        if method == krpc.PING:
            return Body()
        key = asked.target if method == krpc.FIND_NODE else asked.info_hash
        if len(key) != krpc.ID_SIZE:
            return _BAD_QUERY
        if method == krpc.ANNOUNCE:
            return Body() if self._store(asked, source, now) else _BAD_QUERY
        floor = remoteness(source)
        closest = [c for c in self._table.closest(key) if remoteness(c.address) >= floor]
        nodes = krpc.pack_contacts(closest)
        body = Body(nodes6=nodes) if is_ipv6(source) else Body(nodes=nodes)
        if method == krpc.FIND_NODE:
            return body
        values = tuple(map(krpc.pack_address, self.peers(key, now)))
        values = values[-_MAX_PEERS6:] if is_ipv6(source) else values
        return evolve(body, token=self._token(source, now), values=values)

    def _token(self, source: Address, now: float) -> bytes:
        return derive(self._secret, "token", f"{source[0]} {now // _TOKEN_PERIOD}".encode(), 8)

    def _store(self, asked: Body, source: Address, now: float) -> bool:
        port = source[1] if asked.implied_port else asked.port
        tokens = self._token(source, now), self._token(source, now - _TOKEN_PERIOD)
        if not 0 < port < 65536 or not any(hmac.compare_digest(asked.token, t) for t in tokens):
            return False
        peers = self._peers[asked.info_hash] = self._peers.pop(asked.info_hash, {})
        peers.pop((source[0], port), None)
        peers[source[0], port] = now + _PEER_LIFETIME
        if len(peers) > _MAX_PEERS:
            del peers[next(iter(peers))]
        if len(self._peers) > _MAX_KEYS:
            del self._peers[next(iter(self._peers))]
        return True

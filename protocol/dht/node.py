"""A DHT node for one address family: datagrams and timers in; datagrams and sightings out.

For each key that it watches, it walks to the nodes that hold the key and announces itself there.
Between walks it asks two of those holders at a time who else has announced. That matters behind a
NAT: a newcomer cannot get in until we have heard of it and have sent something its way.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from attrs import define, evolve, field, frozen

from gossip.protocol.addresses import Address, is_dialable, is_ipv6, remoteness
from gossip.protocol.cipher import derive
from gossip.protocol.dht import krpc
from gossip.protocol.dht.krpc import Body, Contact, Message
from gossip.protocol.dht.mirror import Mirror
from gossip.protocol.dht.server import Server
from gossip.protocol.dht.table import K, Table, distance, id_for, is_secure
from gossip.protocol.dht.walk import Walk
from gossip.protocol.errors import Malformed

QUERIES_A_SECOND = 80  # about libtorrent's default of 8,000 bytes
_SLOW, _TIMEOUT = 0.4, 2.0  # most answers take less than the first
_TRIES = 2  # walks that find no holder, before the search is called fruitless
_FIRST_REWALK = 2.0  # quadruples: early walks see a thin table, and miss those who came with us
_REANNOUNCE = 10 * 60.0  # holders keep an announcement for 15 minutes or more
_RETRY = 30.0  # the longest wait after a walk that found no holder
# Both are within the half minute for which a NAT keeps an idle port open.
_POLL_EAGER, _POLL_CALM = 3.0, 10.0
_MAX_VALUES = 32  # taken from one answer


@define
class _Watch:
    eager: bool
    walk: Walk | None = None
    walk_at: float = -math.inf
    pause: float = _FIRST_REWALK
    polled_at: float = -math.inf
    holders: list[Address] = field(factory=list)  # the closest first
    told: set[Address] = field(factory=set)  # during this walk
    polls: int = 0
    tries_left: int = _TRIES

    def restart(self) -> None:
        self.walk, self.walk_at = None, -math.inf
        self.pause, self.tries_left = _FIRST_REWALK, _TRIES

    @property
    def poll_at(self) -> float:
        wait = _POLL_EAGER if self.eager else _POLL_CALM
        return self.polled_at + wait if self.holders else math.inf


@frozen
class _Query:
    to: Address
    method: bytes
    body: Body
    walk: Walk | None = None


def _announcement(to: Address, key: bytes, token: bytes) -> _Query:
    # `port` is required, though `implied_port` overrides it with the one our NAT chose.
    return _Query(to, krpc.ANNOUNCE, Body(info_hash=key, token=token, implied_port=1, port=1))


def _poll(holder: Address, key: bytes) -> _Query:
    return _Query(holder, krpc.GET_PEERS, Body(info_hash=key))


class Dht:
    def __init__(self, ipv6: bool, seed: bytes, entropy: Callable[[int], bytes]) -> None:
        self._ipv6, self._entropy = ipv6, entropy
        self._random_id = derive(seed, "id", bytes([ipv6]), krpc.ID_SIZE)
        self.table, self.mirror = Table(self._random_id), Mirror()
        self._server = Server(self.table, entropy(32))
        self._watches: dict[bytes, _Watch] = {}
        self._remembered: list[Contact] = []
        self._routers: list[Address] = []
        self._queue: deque[_Query] = deque()
        self._pending: dict[bytes, tuple[_Query, float]] = {}  # the oldest first
        self._slow_at: dict[bytes, float] = {}  # for those of walks, likewise
        self._answers: list[tuple[Address, bytes]] = []
        self._sightings: list[tuple[bytes, Address]] = []
        self._second = self._sent = 0
        self._announced_as: object = None

    def holders(self, key: bytes) -> int:
        return len(self._watches[key].holders) if key in self._watches else 0

    def is_searching(self, key: bytes) -> bool:
        """Whether it has yet to reach the key's holders, or to give up on them."""
        return key not in self._watches or self._watches[key].tries_left > 0

    def handle_starts(self, remembered: Iterable[Contact], routers: Iterable[Address]) -> None:
        """Where walks may start: nodes from an earlier run, and bootstrap hosts."""
        self._remembered += [node for node in remembered if is_ipv6(node.address) == self._ipv6]
        self._routers = [router for router in routers if is_ipv6(router) == self._ipv6]
        for watch in self._watches.values():
            if watch.walk:
                watch.walk.handle_routers(self._routers)
            elif not watch.holders:
                watch.restart()

    def handle_wanted(self, keys: Mapping[bytes, bool]) -> None:
        """Every key to watch, and whether newcomers there are awaited eagerly."""
        self._watches = {key: self._watches.get(key) or _Watch(True) for key in keys}
        for key, watch in self._watches.items():
            watch.eager = keys[key]

    def handle_moved(self) -> None:
        self.mirror, self._announced_as = Mirror(), None
        for watch in self._watches.values():
            watch.restart()

    def handle_datagram(self, datagram: bytes, source: Address, now: float) -> None:
        with suppress(Malformed):
            message = krpc.decode(datagram)
            if message.y == krpc.QUERY:
                self._serve(message, source, now)
            elif (sent := self._pending.get(message.t)) and sent[0].to == source:
                del self._pending[message.t]
                self._slow_at.pop(message.t, None)
                if message.y == krpc.RESPONSE and len(message.r.id) == krpc.ID_SIZE:
                    self._answered(sent[0], message, now)
                else:
                    self._failed(sent[0])

    def poll_sightings(self) -> list[tuple[bytes, Address]]:
        """Who has announced under which key. The same address comes up again and again."""
        sightings, self._sightings = self._sightings, []
        return [seen for seen in sightings if not self.mirror.has_seen(seen[1])]

    def poll_transmit(self, now: float) -> list[tuple[Address, bytes]]:
        for id, (query, deadline) in list(self._pending.items()):
            if query.walk and now >= self._slow_at.get(id, math.inf):
                del self._slow_at[id]
                query.walk.handle_slow(query.to)
            if now >= deadline:
                del self._pending[id]
                self._failed(query)
        for key, watch in self._watches.items():
            self._advance(key, watch, now)
        transmits, self._answers = self._answers, []
        if int(now) != self._second:
            self._second, self._sent = int(now), 0
        while self._queue and self._sent < QUERIES_A_SECOND:
            query, id = self._queue.popleft(), self._entropy(4)
            self._pending[id] = query, now + _TIMEOUT
            if query.walk:
                self._slow_at[id] = now + _SLOW
            self._sent += 1
            message = Message(id, krpc.QUERY, query.method, evolve(query.body, id=self.table.id))
            transmits.append((query.to, krpc.encode(message)))
        return transmits

    def poll_deadline(self) -> float:
        return min(
            next((deadline for _, deadline in self._pending.values()), math.inf),
            next(iter(self._slow_at.values()), math.inf),
            self._second + 1 if self._queue else math.inf,
            *(min(watch.walk_at, watch.poll_at) for watch in self._watches.values()),
        )

    def _advance(self, key: bytes, watch: _Watch, now: float) -> None:
        if now >= watch.walk_at:
            watch.walk, watch.walk_at = self._begin(key), math.inf
            watch.told.clear()
        if walk := watch.walk:
            for address in walk.poll_queries():
                self._queue.append(evolve(_poll(address, key), walk=walk))
            if walk.is_settled:
                self._announce(key, watch, walk.holders, now)
            if walk.is_over:
                self._rest(watch, bool(walk.holders), now)
        if now >= watch.poll_at:
            watch.polled_at, watch.polls = now, watch.polls + 1
            # A newcomer is surest to have reached the closest. The others take turns.
            closest, *others = watch.holders
            turn = [others[watch.polls % len(others)]] if others else []
            if len(self._queue) < QUERIES_A_SECOND:
                self._queue += [_poll(holder, key) for holder in (closest, *turn)]
            self._sightings += [(key, peer) for peer in self._server.peers(key, now)]

    def _begin(self, key: bytes) -> Walk:
        starts = self.table.closest(key, 2 * K)
        if len(starts) > K and self.table.has_secure:
            return Walk(key, starts)
        remembered = sorted(self._remembered, key=lambda node: distance(node.id, key))
        walk = Walk(key, starts + remembered[: 2 * K])
        walk.handle_routers(self._routers)
        return walk

    def _announce(
        self, key: bytes, watch: _Watch, holders: dict[Address, bytes], now: float
    ) -> None:
        """It does not wait for slow nodes. If one answers after all, the walk settles again."""
        if untold := [address for address in holders if address not in watch.told]:
            self._queue += [_announcement(address, key, holders[address]) for address in untold]
            watch.told.update(untold)
            # The first poll comes soon, for whoever announced while we walked.
            watch.holders, watch.polled_at = list(holders), now + _SLOW - _POLL_EAGER

    def _rest(self, watch: _Watch, arrived: bool, now: float) -> None:
        has_starts = bool(self._routers or self._remembered or len(self.table))
        watch.walk, watch.holders = None, watch.holders if arrived else []
        watch.tries_left = watch.tries_left - 1 if has_starts and not arrived else 0
        watch.pause = min(watch.pause, _REANNOUNCE if arrived else _RETRY)
        watch.walk_at, watch.pause = now + watch.pause, 4 * watch.pause

    def _serve(self, query: Message, source: Address, now: float) -> None:
        if len(query.a.id) != krpc.ID_SIZE or not is_dialable(source):
            return
        if answer := self._server.answer(query, source, now):
            self._answers.append((source, krpc.encode(answer)))
            # It earns a place by answering us. A ping is not met with one, or two nodes with no
            # place for each other would never stop.
            is_new = source not in self.table and self.table.has_room(query.a.id)
            if is_new and not query.ro and query.q != krpc.PING and not self._queue:
                self._queue.append(_Query(source, krpc.PING, Body()))

    def _answered(self, query: _Query, message: Message, now: float) -> None:
        def is_fit(address: Address) -> bool:
            return is_dialable(address) and remoteness(address) >= remoteness(query.to)

        body, sender = message.r, Contact(message.r.id, query.to)
        self.table.handle_answered(sender, now)
        seen = krpc.unpack_address(message.ip)
        if seen and is_fit(seen) and (is_secure(sender) or not self.table.has_secure):
            self.mirror.handle_vote(query.to, seen)
            self._reflect(now)
        if query.method == krpc.GET_PEERS:
            key = query.body.info_hash
            peers = list(filter(None, map(krpc.unpack_address, body.values[:_MAX_VALUES])))
            self._sightings += [(key, peer) for peer in peers if is_fit(peer)]
            # Our announcement lapses while a laptop sleeps, and our own timers with it.
            if not query.walk and seen and seen not in peers and len(peers) < _MAX_VALUES:
                self._queue.append(_announcement(query.to, key, body.token))
        if query.walk:
            closer = [
                node
                for node in krpc.unpack_contacts(body, self._ipv6)
                if is_fit(node.address) and node.id != self.table.id
            ]
            query.walk.handle_answer(sender, body.token, closer)

    def _failed(self, query: _Query) -> None:
        self.table.handle_silent(query.to)
        if query.walk:
            query.walk.handle_silent(query.to)
        elif (watch := self._watches.get(query.body.info_hash)) and query.to in watch.holders:
            watch.holders.remove(query.to)
            if not watch.holders and not watch.walk:
                watch.walk_at = min(watch.walk_at, watch.polled_at + _RETRY)

    def _reflect(self, now: float) -> None:
        """A NAT can move us with no sign on this machine. Then we must announce again."""
        host = self.mirror.host
        if host and (seen := self.mirror.address or host) != self._announced_as:
            self._announced_as = seen
            if remoteness((host, 0)) == 2:
                self.table.id = id_for(host, self._random_id)
            for watch in self._watches.values():
                if not watch.walk:
                    watch.walk_at = min(watch.walk_at, now + _FIRST_REWALK)

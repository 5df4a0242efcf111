"""The public DHT in simulation: many nodes, of which some are dead, old or lying, behind delays.

Run it for the figures in docs/protocol.md: python -m tests.support.public_dht
"""

import heapq
import itertools
import math
import random
import statistics
from bisect import bisect_left
from ipaddress import IPv4Address

from gossip.protocol.addresses import is_dialable, remoteness
from gossip.protocol.dht import krpc
from gossip.protocol.dht.krpc import Body, Contact, Message
from gossip.protocol.dht.node import Dht
from gossip.protocol.dht.table import K, distance, id_for

ROUTERS = [("8.8.8.8", 6881), ("8.8.4.4", 6881)]
_BITS = 160


class PublicDht:
    """A node's table is drawn when it is asked, so only those on a walk's way cost anything.

    An old node has a random id. A forger claims an id beside whatever key it is asked for, names
    only other forgers, and keeps nothing.
    """

    def __init__(self, size, dead=0.5, forging=0.02, old=0.0, loss=0.02, delay=1.0):
        self.random, self.loss, self.delay = random.Random(1), loss, delay
        self.ids, self.dead, self.forgers, self.stored = {}, set(), [], {}
        while len(self.ids) < size:
            address, id = self.address(), self.random.randbytes(20)
            self.ids[address] = id if self.random.random() < old else id_for(address[0], id)
            if (lot := self.random.random()) < dead:
                self.dead.add(address)
            elif lot < dead + forging:
                self.forgers.append(address)
        self.nodes = sorted(Contact(id, address) for address, id in self.ids.items())
        self.numbers = [int.from_bytes(node.id) for node in self.nodes]

    def address(self):
        while True:
            address = str(IPv4Address(self.random.getrandbits(32))), 6881
            if is_dialable(address) and remoteness(address) == 2:
                return address

    def meet(self, head_start=0.0, patience=60.0):
        """Seconds from the later one's start until each has seen the other, or infinity."""
        key, order = self.random.randbytes(20), itertools.count()
        pair = {self.address(): self._newcomer(key) for _ in range(2)}
        events = [(at, next(order), me, None) for at, me in zip((0, head_start), pair, strict=True)]
        unmet, timers = set(pair), {}
        while unmet and events[0][0] < head_start + patience:
            now, _, me, arrival = heapq.heappop(events)
            if arrival and me not in pair:
                if answer := self._answer(me, *arrival):
                    self._send(events, now, next(order), me, arrival[1], answer)
                continue
            if arrival:
                pair[me].handle_datagram(*arrival, now)
            for to, datagram in pair[me].poll_transmit(now):
                self._send(events, now, next(order), me, to, datagram)
            if any(seen in pair and seen != me for _, seen in pair[me].poll_sightings()):
                unmet.discard(me)
            if timers.get(me) != (deadline := pair[me].poll_deadline()):
                timers[me] = deadline
                heapq.heappush(events, (deadline, next(order), me, None))
        return math.inf if unmet else now - head_start

    def _newcomer(self, key):
        node = Dht(False, self.random.randbytes(32), self.random.randbytes)
        node.handle_starts([], ROUTERS)
        node.handle_wanted({key: True})
        return node

    def _send(self, events, now, order, source, to, datagram):
        if self.random.random() >= self.loss:  # a round trip has a median of about 0.16 s
            arrives = now + self.delay * self.random.lognormvariate(math.log(0.07), 0.7)
            heapq.heappush(events, (arrives, order, to, (datagram, source)))

    def _answer(self, me, datagram, source):
        if me in self.dead:
            return None
        query = krpc.decode(datagram)
        key, id, values, token = query.a.info_hash, self.ids.get(me, bytes(20)), (), b"token"
        if me in ROUTERS:
            nodes, token = self.random.sample(self.nodes, K), b""
        elif me in self.forgers:
            id = key[:-4] + self.random.randbytes(4)
            others = self.random.sample(self.forgers, K)
            nodes = [Contact(key[:-4] + self.random.randbytes(4), other) for other in others]
        else:
            nodes, peers = self._closest_known(id, key), self.stored.setdefault((me, key), {})
            if query.q == krpc.ANNOUNCE:
                peers[source] = None
            values = tuple(map(krpc.pack_address, peers))
        body = Body(id, token=token, nodes=krpc.pack_contacts(nodes), values=values)
        return krpc.encode(Message(query.t, krpc.RESPONSE, r=body, ip=krpc.pack_address(source)))

    def _closest_known(self, id, key):
        known, first = [], _BITS - distance(id, key).bit_length()
        for depth in (*range(first, first + K), *range(first - 1, max(first - K, 0), -1)):
            known += self._bucket(id, depth) if len(known) < K else []
        return sorted(known, key=lambda node: distance(node.id, key))[:K]

    def _bucket(self, id, depth):
        shift = _BITS - depth - 1
        low = (int.from_bytes(id) >> shift ^ 1) << shift
        span = range(bisect_left(self.numbers, low), bisect_left(self.numbers, low + (1 << shift)))
        chosen = random.Random(id + bytes([depth])).sample(span, min(K, len(span)))
        return [self.nodes[at] for at in chosen]


def main():
    network = PublicDht(30_000)
    times = sorted(network.meet() for _ in range(100))
    met, median = sum(map(math.isfinite, times)), statistics.median(times)
    print(f"{met} of 100 pairs met, in a median of {median:.1f} s; the last took {times[-1]:.1f} s")


if __name__ == "__main__":
    main()

"""Two QUIC endpoints on a seeded, simulated path."""

import heapq
import math
import random
from collections import defaultdict
from functools import cache

from gossip.protocol.keys.hash import GossipHash, Terms
from gossip.protocol.keys.secret import NodeCertificate, Secret
from gossip.protocol.quic import events, frames, packets, protection
from gossip.protocol.quic.endpoint import Endpoint, Realm
from gossip.protocol.quic.packets import Level
from gossip.protocol.quic.tls import Credentials

CLIENT, SERVER = ("10.0.0.1", 1), ("10.0.0.2", 2)


def certificate(node, gossip=b"g"):
    secret = Secret.of(GossipHash(gossip * 16, Terms("test")))
    return NodeCertificate.issue(secret, node * 32)


@cache
def realm(node, gossip=b"g", token_key=b"token"):
    issued = certificate(node, gossip)
    return Realm(token_key, Credentials(issued.authority, issued.certificate, issued.key))


class Side:
    def __init__(self, address, realm, entropy):
        self.address, self.realm = address, realm
        self.endpoint = Endpoint(entropy)
        self.endpoint.realms.add(realm)
        self.connection = None
        self.events = []
        self.received = defaultdict(bytearray)
        self.finished = set()
        self.reading = True
        self.sent = []

    def hear(self, datagrams, source, now):
        heard, _ = self.endpoint.handle_datagrams([(data, source) for data in datagrams], now)
        self.connection = self.connection or next(iter(heard), None)

    def collect(self):
        for event in self.connection.poll_events():
            if isinstance(event, events.StreamData):
                self.received[event.stream] += event.data
                if self.reading:
                    self.connection.streams.consume(event.stream, len(event.data))
                if event.fin:
                    self.finished.add(event.stream)
            else:
                self.events.append(event)

    def seal(self, payload, level=Level.APPLICATION, number=100):
        """Any payload, as an authentic packet from this side."""
        ours = self.connection
        if level is Level.INITIAL:
            payload = payload.ljust(packets.MIN_DATAGRAM, b"\0")
            sealer, _ = protection.initial_keys(ours.original_id, ours.is_client)
        else:
            sealer = protection.Sealer(ours.tls.suite, ours.tls.secrets[level, True])
        header = packets.short_header(ours.peer_id, 0)
        if level is not Level.APPLICATION:
            token = self.realm.token(ours.original_id) if ours.is_client else b""
            header = packets.long_header(level, ours.peer_id, ours.local_id, token, len(payload))
        return sealer.protect(header, number, [payload])

    def open(self, datagram):
        """The frames of a 1-RTT packet that is meant for this side."""
        tls = self.connection.tls
        opener = protection.Opener(tls.suite, tls.secrets[Level.APPLICATION, False])
        [(_, payload, _)] = opener.unprotect(packets.split_datagram(datagram), 0)
        return frames.parse_frames(payload)

    def saw(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


class Pair:
    def __init__(self, seed=0, loss=0.0, jitter=0.0, copies=0.0, mtu=1452, client_realm=None):
        self.random = random.Random(seed)
        self.loss, self.jitter, self.copies, self.mtu = loss, jitter, copies, mtu
        self.now = 0.0
        self.client = Side(CLIENT, client_realm or realm(b"c"), self.random.randbytes)
        self.server = Side(SERVER, realm(b"s"), self.random.randbytes)
        self.client.connection = self.client.endpoint.connect(self.client.realm, SERVER, self.now)
        self.drop = lambda source, datagram: False
        self.capture = []
        self._flight = []

    def run(self, done=None, seconds=120.0):
        """Run until `done()`, or else for `seconds` of simulated time."""
        end = self.now + seconds
        for _ in range(1_000_000):
            sides = [side for side in (self.client, self.server) if side.connection]
            for side in sides:
                self._step(side)
            if done and done():
                return
            timers = [s.connection.poll_deadline() for s in sides if not s.connection.finished]
            wake = min([*timers, self._flight[0][0] if self._flight else math.inf])
            if wake > end:
                assert done is None, "the condition never held"
                self.now = end
                return
            self.now = max(self.now, wake)
            self._deliver()
        raise AssertionError("the endpoints never fell quiet")

    def connect(self):
        self.run(lambda: self.server.saw(events.Established))
        return self

    def transfer(self, sender, receiver, data):
        stream = sender.connection.streams.open()
        sender.connection.streams.write(stream, data, fin=True)
        self.run(lambda: stream in receiver.finished, seconds=600)
        return bytes(receiver.received[stream])

    def _step(self, side):
        if self.now >= side.connection.poll_deadline():
            side.connection.handle_timer(self.now)
        side.collect()
        for address, datagrams in side.connection.poll_transmit(self.now):
            for datagram in datagrams:
                side.sent.append(len(datagram))
                self.capture.append((side.address, address, datagram))
                lost = self.random.random() < self.loss or self.drop(side, datagram)
                if not lost and len(datagram) <= self.mtu:
                    for _ in range(1 + (self.random.random() < self.copies)):
                        at = self.now + 0.01 + self.random.random() * self.jitter
                        item = (at, len(self.capture), side.address, address, datagram)
                        heapq.heappush(self._flight, item)

    def _deliver(self):
        while self._flight and self._flight[0][0] <= self.now:
            _, _, source, destination, datagram = heapq.heappop(self._flight)
            for side in (self.client, self.server):
                if side.address == destination:
                    side.hear([datagram], source, self.now)

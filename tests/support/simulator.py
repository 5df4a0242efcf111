"""The real overlay and log exchange, on virtual time. One seed gives one run, event for event.

What stands in for the rest: a link is an ordered stream on which a lost packet costs a
retransmission and silence costs the idle timeout, and a store is a list for each log.
"""

import hashlib
import heapq
import itertools
import math
from collections import Counter, defaultdict
from functools import lru_cache
from random import Random

from gossip.protocol.cipher import digest
from gossip.protocol.keys.identity import Identity
from gossip.protocol.logs import exchange
from gossip.protocol.logs.exchange import Accepted, Carried, Exchange
from gossip.protocol.logs.heads import Heads
from gossip.protocol.logs.log import EVERYONE, Batch, Header, Log, next_epoch
from gossip.protocol.logs.quota import Quota
from gossip.protocol.mesh import overlay
from gossip.protocol.mesh.overlay import LEASE, Overlay
from gossip.protocol.quic.parameters import IDLE_TIMEOUT

GOSSIP = bytes(16)
_EPOCH = 1.8e9  # the wall clock, when the run starts
_DIAL_TIME, _LONGEST_PROBE = 10.0, 2.0


class SharedBatch(Batch):
    """Every node would get the same verdict, so the first one's is kept."""

    verify = lru_cache(4096)(Batch.verify)


class Wire:
    def __init__(self, sim, client, server):
        self.sim, self.client, self.rank = sim, client, sim.random.random()
        self.lives = {client: client.life, server: server.life}
        self.delay = sim.random.uniform(*sim.delay)
        self.open = {}  # the ends that have adopted it, in that order
        self._queues = {client: [], server: []}  # by receiver
        self._free_at = dict.fromkeys(self.lives, 0.0)
        self.silent_since = None

    def other(self, node):
        return next(end for end in self.lives if end is not node)

    def passes(self):
        one, other = self.lives
        return self.sim.reaches(one, other) and all(
            n.life == life for n, life in self.lives.items()
        )

    def transit(self):
        time, probe = self.delay, 3 * self.delay + 0.025
        while self.sim.random.random() < self.sim.loss:
            time, probe = time + probe, min(2 * probe, _LONGEST_PROBE)
        return time

    def post(self, to, event, *args):
        self._queues[to].append((event, args))
        self._free_at[to] = max(self._free_at[to], self.sim.now + self.transit())
        self.sim.at(self._free_at[to], self._arrive, to)

    def _arrive(self, to):
        if self._queues[to] and self.passes():
            event, args = self._queues[to].pop(0)
            to.step(event, self, *args)

    def notice_faults(self):
        sim = self.sim
        if not self.passes() and self.silent_since is None:
            self.silent_since = sim.now
            sim.at(sim.now + IDLE_TIMEOUT, self._time_out, sim.now)
        elif self.passes() and self.silent_since is not None:
            self.silent_since, probe = None, sim.now + sim.random.uniform(0, _LONGEST_PROBE)
            for to, queue in self._queues.items():
                for _ in queue:
                    sim.at(probe, self._arrive, to)

    def _time_out(self, since):
        if self.silent_since == since:
            self.lives = dict.fromkeys(self.lives)
            self.sim.wires.pop(self, None)
            for end in list(self.open):
                end.step(end.lose, self)


class Node:
    def __init__(self, sim, number):
        self.sim, self.id = sim, number.to_bytes(16)
        self.identity = Identity(f"n{number}", digest(self.id))
        self.address = f"10.0.{number // 250}.{number % 250 + 1}", 4433
        self.side, self.skew, self.life = 0, 0.0, 0
        self.running = self.asleep = False
        self.stored, self.remembered = defaultdict(list), {}  # these two survive a crash
        self.heard, self.hops, self.lost, self.forks = defaultdict(list), {}, 0, []

    @property
    def now(self):
        """Its monotonic clock, which stops while it sleeps."""
        return self.sim.now - self._slept

    @property
    def wall(self):
        return _EPOCH + self.sim.now + self.skew

    def start(self, *contacts):
        self.running, self.life, self._slept, self._armed = True, self.life + 1, 0.0, math.inf
        self.wires, self.epochs, self._dreams = {}, {}, []
        lasts = [batches[-1] for batches in self.stored.values() if batches]
        self.heads = Heads((header.log, header.last, batch.mark) for header, batch, _ in lasts)
        self.overlay = Overlay(self.id, Random(self.sim.random.random()), roams=True)
        self.exchange = Exchange(GOSSIP, self.heads, Quota([]), self._is_for, lambda *_: True)
        for address, node in [*self.remembered.items(), *((c.address, None) for c in contacts)]:
            self.find(address, node)

    def crash(self):
        self.running, self.asleep, self.life = False, False, self.life + 1
        for wire in self.wires.values():
            wire.open.pop(self, None)
        self.sim.notice_faults()

    def sleep(self):
        self.asleep, self._fell_asleep = True, self.sim.now
        self.sim.notice_faults()

    def wake(self):
        self.asleep, self._armed = False, math.inf
        self._slept += self.sim.now - self._fell_asleep
        self.sim.notice_faults()
        dreams, self._dreams = self._dreams, []
        for event, args in dreams:  # its own timers have not run, so a dead link still looks alive
            self.later(IDLE_TIMEOUT, event, *args)
        self.step(lambda: None)

    def find(self, address, node=None):
        self.step(lambda: self.overlay.handle_found(address, node, self.now))

    def expire(self):
        """Drop every payload, as retention does on a node whose clock has leapt."""
        for batches in self.stored.values():
            header, batch, written = batches[-1]
            if not header.log.subject:
                batches[:] = [(header, Batch(batch.signed, batch.signature, b""), written)]

    def say(self, text, to=None):
        log = Log(GOSSIP, self.identity.key, self.id, to.identity.key if to else EVERYONE)
        if log.profile.id not in self.heads.logs:
            self._write(log.profile, self.identity.name)
        self.sim.said[log].append(text)
        self._write(log, text)
        if to:
            self.sim.at(self.sim.now, self._run_errand, to, log)

    def _write(self, log, text):
        after, payload = self.heads.at(log.id), text.encode()
        epoch = self.epochs.setdefault(log.id, next_epoch(after.epoch, self.wall, 0))
        mark = self.heads.marks.get(log.id, b"")
        header = Header(log, after, epoch, 1, int(self.wall * 1000), digest(payload), mark)
        signed = Batch.sign(self.identity, header, payload)
        self.hops[signed.signature] = 0
        batch = SharedBatch(signed.signed, signed.signature, payload)
        self.step(self._store, [Accepted(header, Carried(batch, 0))])

    def _run_errand(self, to, log):
        if to.heard[log] != self.sim.said[log]:
            self.step(lambda: self.overlay.handle_need(to.id, self.now))
            self.sim.at(self.sim.now + LEASE / 2, self._run_errand, to, log)

    def later(self, delay, event, *args):
        life = self.life
        self.sim.at(self.sim.now + delay, lambda: self.life == life and self.step(event, *args))

    def step(self, event, *args):
        """One input, and all that follows from it."""
        if self.asleep:
            self._dreams.append((event, args))
        elif self.running:
            event(*args)
            self._act()
            deadline = min(self.overlay.poll_deadline(), self.exchange.poll_deadline())
            if deadline < self._armed:
                self._armed = deadline
                self.later(max(deadline - self.now, 0) + 1e-6, self._tick, deadline)

    def _tick(self, deadline):
        if deadline == self._armed:
            self._armed = math.inf
            self.overlay.handle_timer(self.now)
            self.exchange.handle_timer(self.now)

    def _act(self):
        for action in self.overlay.poll_actions():
            match action:
                case overlay.Dial(address):
                    self.sim.counts["dials"] += 1
                    self._knock(address, self.now + _DIAL_TIME)
                case overlay.Send(node, message) if node in self.wires:
                    self._send(node, message)
                case overlay.Befriend(node, is_neighbour) if node in self.wires:
                    self.exchange.handle_neighbour(node, is_neighbour, self.now)
                case overlay.Close(node):
                    self._close(self.wires[node])
        while read := self.exchange.poll_read():
            self.exchange.handle_read(read, list(self._read(read)))
        for send in self.exchange.poll_sends():
            if send.node in self.wires:
                self._send(send.node, send.message)
        self.forks += self.exchange.poll_forks()

    def _send(self, node, message):
        wire = self.wires[node]
        self.sim.counts["messages"] += 1
        wire.post(to := wire.other(self), to.hear, message)

    def _knock(self, address, until):
        sim, other = self.sim, self.sim.by_address[address]
        if sim.reaches(self, other) and sim.random.random() >= sim.loss:
            wire = Wire(sim, self, other)
            sim.wires[wire] = None
            self.later(sum(wire.transit() for _ in range(3)), self._shake_hands, wire, address)
        elif self.now < until:
            self.later(_LONGEST_PROBE, self._knock, address, until)
        else:
            self.later(0, lambda: self.overlay.handle_dial_ended(address, None, self.now))

    def _shake_hands(self, wire, address):
        other = wire.other(self)
        self.overlay.handle_dial_ended(address, other.id if wire.passes() else None, self.now)
        if wire.passes():
            wire.post(other, other.adopt)
            self.adopt(wire)

    def adopt(self, wire):
        other = wire.other(self)
        if old := self.wires.get(other.id):
            if old.lives == wire.lives and old.rank < wire.rank:
                wire.post(other, other.lose)
                return
            del old.open[self]
            old.post(other, other.lose)
            self.exchange.handle_down(other.id, self.now)
        self.wires[other.id], wire.open[self] = wire, None
        self.remembered[other.address] = other.id
        self.overlay.handle_up(other.id, other.address, wire.client is self, self.now)
        self.exchange.handle_up(other.id)

    def _close(self, wire):
        wire.post(other := wire.other(self), other.lose)
        self.lose(wire)

    def lose(self, wire):
        if self in wire.open:
            node = wire.other(self).id
            del wire.open[self], self.wires[node]
            self.overlay.handle_down(node, self.now)
            self.exchange.handle_down(node, self.now)
        if not wire.open:
            self.sim.wires.pop(wire, None)

    def hear(self, wire, message):
        if self not in wire.open:
            return
        sim, source = self.sim, wire.other(self)
        sim.trace.update(f"{sim.now}{self.address}{type(message).__name__}".encode())
        if isinstance(message, overlay.Message):
            self.overlay.handle_message(source.id, message, self.now)
            return
        sim.counts["notes"] += len(message.heads) if isinstance(message, exchange.Notes) else 0
        sim.counts["copies"] += len(message.items) if isinstance(message, exchange.Batches) else 0
        if accepted := self.exchange.handle_message(source.id, message, self.now):
            for item in accepted:
                batch = item.carried.batch
                self.hops[batch.signature] = source.hops[batch.signature] + 1
                self.heard[item.header.log] += [batch.payload.decode()] if batch.payload else []
                self.lost += item.lost
            sim.counts["deliveries"] += sum(not item.header.log.subject for item in accepted)
            self._store(accepted)

    def _store(self, accepted):
        for item in accepted:
            kept = item.header, item.carried.batch, item.written(self.wall)
            self.stored[item.header.log.id].append(kept)
        self.exchange.handle_stored(accepted, self.now)

    def _read(self, read):
        for log, cursor in read.cursors:
            for header, batch, written in self.stored[log]:
                if header.last > cursor:
                    yield log, header.last, Carried(batch, int((self.wall - written) * 1e3), cursor)
                    cursor = header.last

    def _is_for(self, log, node):
        return not log.recipient or self.sim.by_key[log.recipient].id == node


class Simulator:
    def __init__(self, seed, loss=0.0, delay=(0.005, 0.05)):
        self.random, self.loss, self.delay = Random(seed), loss, delay
        self.now, self.counts, self.trace = 0.0, Counter(), hashlib.sha256()
        self.nodes, self.by_address, self.by_key = [], {}, {}
        self.wires, self.said = {}, defaultdict(list)
        self._events, self._order = [], itertools.count()

    def add(self, *contacts):
        node = Node(self, len(self.nodes))
        self.nodes.append(node)
        self.by_address[node.address] = self.by_key[node.identity.key] = node
        node.start(*contacts)
        return node

    def grow(self, count, seconds):
        """A gossip whose nodes all join through its first one, within so many seconds."""
        nodes = [self.add()]
        for _ in range(count - 1):
            nodes.append(self.add(nodes[0]))
            self.run(seconds / count)
        return nodes

    @property
    def awake(self):
        return [node for node in self.nodes if node.running and not node.asleep]

    def reaches(self, one, other):
        return all(n.running and not n.asleep for n in (one, other)) and one.side == other.side

    def split(self, apart):
        """Cut these nodes off from the rest. With none, heal."""
        for node in self.nodes:
            node.side = node in apart
        self.notice_faults()

    def notice_faults(self):
        for wire in self.wires:
            wire.notice_faults()

    def at(self, time, event, *args):
        heapq.heappush(self._events, (time, next(self._order), event, args))

    def run(self, seconds):
        end = self.now + seconds
        while self._events and self._events[0][0] <= end:
            self.now, _, event, args = heapq.heappop(self._events)
            event(*args)
        self.now = end

    def until(self, condition, patience=120.0):
        """How long a condition takes to hold, to a quarter of a second."""
        began = self.now
        while not condition():
            assert self.now - began < patience, f"{condition.__name__} is still false"
            self.run(0.25)
        return self.now - began

    def agreed(self):
        """Whether every node that is up knows exactly which others are."""
        expected = {node.id for node in self.awake}
        return all(node.overlay.topology.online == expected for node in self.awake)

    def delivered(self):
        """Whether every addressee has had every message, once and in order."""
        return all(
            node.heard[log] == said
            for log, said in self.said.items()
            for node in ([self.by_key[log.recipient]] if log.recipient else self.nodes)
            if node.id != log.node
        )

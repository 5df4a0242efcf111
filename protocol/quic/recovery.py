"""Loss detection and probe timeouts (RFC 9002 §6)."""

import math

from gossip.protocol.quic.congestion import Cubic, Rtt
from gossip.protocol.quic.frames import Ack
from gossip.protocol.quic.packets import Level
from gossip.protocol.quic.parameters import ACK_DELAY_UNIT, MAX_ACK_DELAY
from gossip.protocol.quic.space import Sent, Space
from gossip.protocol.quic.wire import Code, Violation

_PACKET_THRESHOLD = 3
_PERSISTENT_CONGESTION = 3  # probe timeouts
_MAX_PROBE_INTERVAL = 2.0  # back-off stops here, so a lossy link gets six tries before it idles out


class Recovery:
    def __init__(self) -> None:
        self.in_flight = 0  # bytes
        self.timeouts = 0  # in a row
        self.restart(-math.inf)

    def restart(self, now: float) -> None:
        """Forget what was learnt of the path."""
        # Earlier packets say nothing of this path: they took another (RFC 9000 §9.4), or came
        # before the first that got through, as they do while a NAT is still closed.
        self._since = now
        self.rtt = Rtt()
        self.congestion = Cubic()

    def handle_sent(self, space: Space, packets: list[Sent]) -> None:
        size = sum([packet.size for packet in packets])
        space.sent += packets
        space.last_sent_at = packets[-1].time
        self.in_flight += size
        self.congestion.spend(size)

    def handle_ack(self, space: Space, ack: Ack, now: float) -> list[Sent]:
        """Remove and return the packets that this newly acknowledges."""
        largest = ack.ranges[-1][1]
        if largest >= space.next_number:
            raise Violation(Code.PROTOCOL_VIOLATION, "an acknowledgement of a packet never sent")
        space.largest_acked = max(space.largest_acked, largest)
        acked: list[Sent] = []
        skipped: list[Sent] = []
        sent = space.sent
        for low, high in ack.ranges:
            while sent and sent[0].number <= high:
                (acked if sent[0].number >= low else skipped).append(sent.popleft())
        sent.extendleft(reversed(skipped))
        if acked:
            newest = acked[-1]
            size = sum([packet.size for packet in acked])
            if newest.time >= self._since:
                if self.rtt.minimum == math.inf:
                    self._since = max(self._since, acked[0].time)
                if newest.number == largest:
                    delay = min(ack.delay * ACK_DELAY_UNIT, MAX_ACK_DELAY)
                    self.rtt.sample(now - newest.time, delay)
                self.congestion.handle_acked(size, newest.time, self.in_flight, now)
            self.in_flight -= size
            self.timeouts = 0
        return acked

    def detect_lost(self, space: Space, now: float) -> list[Sent]:
        """Remove and return the packets that later ones have overtaken by too much."""
        lost = []
        space.loss_at = math.inf
        while space.sent and (packet := space.sent[0]).number < space.largest_acked:
            deadline = packet.time + self.rtt.loss_delay
            if now < deadline and space.largest_acked - packet.number < _PACKET_THRESHOLD:
                space.loss_at = deadline
                break
            lost.append(space.sent.popleft())
            self.in_flight -= packet.size
        # A lost MTU probe says nothing about congestion (RFC 9000 §14.4).
        if signals := [p for p in lost if not p.is_mtu_probe and p.time >= self._since]:
            first, last = signals[0], signals[-1]
            unbroken = last.number - first.number < len(lost)
            limit = _PERSISTENT_CONGESTION * (self.rtt.probe_timeout + MAX_ACK_DELAY)
            persistent = unbroken and last.time - first.time > limit
            if persistent or not self.congestion.excuses(len(signals), self.rtt):
                self.congestion.handle_lost(last.time, persistent, now)
            if persistent:
                self.rtt.minimum = self.rtt.latest  # the route may have changed (§5.2)
        return lost

    def probe_at(self, space: Space) -> float:
        if space.loss_at != math.inf:
            return math.inf  # §6.2.1
        timeout = self.rtt.probe_timeout + MAX_ACK_DELAY * (space.level is Level.APPLICATION)
        backed_off = timeout * (1 << min(self.timeouts, 16))
        return space.last_sent_at + min(backed_off, max(timeout, _MAX_PROBE_INTERVAL))

    def discard(self, space: Space) -> None:
        self.in_flight -= sum(packet.size for packet in space.sent)
        self.timeouts = 0
        space.sent.clear()
        space.sealer = space.opener = None
        space.discarded = True
        space.loss_at = space.received.ack_at = math.inf

"""A packet number space (RFC 9000 §12.3): its keys, what was received and what is in flight."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Sequence

from attrs import define

from gossip.protocol.quic.buffers import ReceiveBuffer, SendBuffer
from gossip.protocol.quic.frames import Ack, Frame
from gossip.protocol.quic.packets import Level
from gossip.protocol.quic.parameters import ACK_DELAY_UNIT, MAX_ACK_DELAY
from gossip.protocol.quic.protection import Opener, Sealer

CRYPTO_WINDOW = 2**16
_KEPT_RANGES = 256  # anything older counts as a duplicate
_ACKED_RANGES = 32  # at most 16 bytes each, so an acknowledgement always fits a packet


@define
class Sent:
    """An ack-eliciting packet whose fate is not yet known."""

    number: int
    time: float
    size: int
    frames: Sequence[Frame]
    is_mtu_probe: bool = False


class Received:
    """The packet numbers seen, and when to acknowledge them (RFC 9000 §13.2)."""

    def __init__(self, max_delay: float) -> None:
        self._max_delay = max_delay
        self._ranges: list[list[int]] = []  # inclusive, ascending
        self._floor = 0
        self._largest_at = 0.0
        self.largest = -1
        self.ack_at = math.inf

    def add(self, number: int, now: float) -> bool:
        """Record a number. False if it was seen before."""
        ranges = self._ranges
        if number == self.largest + 1 and ranges:
            ranges[-1][1] = number
        else:
            at = bisect_right(ranges, [number, math.inf])
            if number < self._floor or (at and number <= ranges[at - 1][1]):
                return False
            ranges.insert(at, [number, number])
            for left in (at, at - 1):
                if 0 <= left < len(ranges) - 1 and ranges[left][1] + 1 == ranges[left + 1][0]:
                    ranges[left][1] = ranges.pop(left + 1)[1]
            if len(ranges) > _KEPT_RANGES:
                self._floor = ranges.pop(0)[1] + 1
        if number > self.largest:
            self.largest, self._largest_at = number, now
        return True

    def elicit(self, in_order: bool, now: float) -> None:
        """A lone packet in order can wait for company; a second one, or a gap, cannot."""
        self.ack_at = now + self._max_delay if in_order and self.ack_at == math.inf else now

    def poll_ack(self, now: float) -> Ack:
        self.ack_at = math.inf
        ranges = [(low, high) for low, high in self._ranges[-_ACKED_RANGES:]]
        return Ack(ranges, int((now - self._largest_at) / ACK_DELAY_UNIT))


class Space:
    def __init__(self, level: Level) -> None:
        self.level = level
        self.sealer: Sealer | None = None
        self.opener: Opener | None = None
        self.discarded = False
        # Timers fire late, so aim well inside the delay that the peer allows for.
        self.received = Received(MAX_ACK_DELAY * 0.8 if level is Level.APPLICATION else 0.0)
        self.crypto_in = ReceiveBuffer(CRYPTO_WINDOW)
        self.crypto_out = SendBuffer()
        self.control: deque[Frame] = deque()
        self.next_number = 0
        self.sent: deque[Sent] = deque()
        self.largest_acked = -1
        self.last_sent_at = 0.0
        self.loss_at = math.inf
        self.probes = 0  # packets that may ignore the congestion window

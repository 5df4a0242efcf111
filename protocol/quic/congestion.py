"""How fast to send: round-trip estimates (RFC 9002 §5), CUBIC (RFC 9438) and pacing (§7.7).

CUBIC alone takes every loss for congestion, and so crawls on a long path over bad Wi-Fi. Here a
loss is put down to noise while losses are rare and the round trip shows no queue.
"""

import math

from gossip.protocol.quic.packets import MIN_DATAGRAM

GRANULARITY = 0.001
_INITIAL_RTT = 0.1  # below the RFC's 333 ms: most links are local, and a spare probe is cheap
_BETA, _C = 0.7, 0.4  # RFC 9438 §4.6 and §5.1
_NOISE = 0.02  # the share of packets that BBR, too, will lose without slowing down
_NOISE_BURST = 6.0  # losses that may be saved up; 1% noise then trips us about once in 500 losses
_QUEUE = 1.25  # a round trip this far above the least is waiting in a queue; a guess
_PACING_GAIN = 1.25
_BURST_TIME = 0.002  # event loops cannot sleep for less, so this much may leave at once


class Rtt:
    def __init__(self) -> None:
        self.smoothed = self.latest = _INITIAL_RTT
        self.variance = _INITIAL_RTT / 2
        self.minimum = math.inf

    def sample(self, latest: float, ack_delay: float) -> None:
        self.latest = latest = max(latest, 1e-6)
        if self.minimum == math.inf:
            self.smoothed, self.variance = latest, latest / 2
        self.minimum = min(self.minimum, latest)
        if latest - ack_delay >= self.minimum:
            latest -= ack_delay
        self.variance += (abs(self.smoothed - latest) - self.variance) / 4
        self.smoothed += (latest - self.smoothed) / 8

    @property
    def shows_queue(self) -> bool:
        return self.smoothed > _QUEUE * self.minimum

    @property
    def probe_timeout(self) -> float:
        return self.smoothed + max(4 * self.variance, GRANULARITY)

    @property
    def loss_delay(self) -> float:
        return max(9 / 8 * max(self.smoothed, self.latest), GRANULARITY)


class Cubic:
    """The congestion window, kept in packets so that it follows the path's MTU."""

    def __init__(self) -> None:
        self.packet_size = MIN_DATAGRAM
        self._window = 10.0
        self._threshold = math.inf
        self._peak = self._reno = 0.0
        self._recovery_start = self._epoch_start = -math.inf
        self._tokens = self._window * MIN_DATAGRAM
        self._refilled = -math.inf
        self._excusable = _NOISE_BURST / 2

    @property
    def window(self) -> int:
        return int(self._window * self.packet_size)

    def resize(self, packet_size: int) -> None:
        """Keep the window's size in bytes (RFC 8899 §3), but not below the minimum."""
        scale = min(1.0, self.packet_size / packet_size)
        self._window = max(self._window * scale, 2.0)
        self._threshold *= scale
        self._peak *= scale
        self._reno *= scale
        self.packet_size = packet_size

    def handle_acked(self, size: int, sent_at: float, in_flight: int, now: float) -> None:
        packets = size / self.packet_size
        self._excusable = min(self._excusable + _NOISE * packets, _NOISE_BURST)
        if sent_at <= self._recovery_start or in_flight < self.window // 2:
            return  # recovering, or the window was not what held us back
        if self._window < self._threshold:
            self._window += packets
            return
        plateau = (self._peak * (1 - _BETA) / _C) ** (1 / 3)
        cubic = _C * (now - self._epoch_start - plateau) ** 3 + self._peak
        self._reno += 3 * (1 - _BETA) / (1 + _BETA) * packets / self._window
        target = min(max(cubic, self._window), 1.5 * self._window)
        self._window += (target - self._window) * min(1.0, packets / self._window)
        self._window = max(self._window, self._reno)

    def excuses(self, losses: int, rtt: Rtt) -> bool:
        """Count these losses, and say whether they pass for noise."""
        is_rare = losses <= self._excusable
        self._excusable = max(self._excusable - losses, 0.0)
        return is_rare and not rtt.shows_queue

    def handle_lost(self, sent_at: float, persistent: bool, now: float) -> None:
        if sent_at > self._recovery_start:
            self._recovery_start = self._epoch_start = now
            self._peak = self._window
            self._window = self._threshold = self._reno = max(self._window * _BETA, 2.0)
        if persistent:
            self._window = 2.0

    def allowance(self, rtt: float, now: float) -> float:
        """How many bytes the pacer lets out now."""
        rate = self._rate(rtt)
        burst = max(10 * self.packet_size, rate * _BURST_TIME)
        self._tokens = min(burst, self._tokens + (now - self._refilled) * rate)
        self._refilled = now
        return self._tokens

    def spend(self, size: int) -> None:
        self._tokens -= size

    def next_release(self, rtt: float) -> float:
        wait = (self.packet_size - self._tokens) / self._rate(rtt)
        return self._refilled + max(wait, GRANULARITY)

    def _rate(self, rtt: float) -> float:
        gain = 2.0 if self._window < self._threshold else _PACING_GAIN
        return gain * self.window / rtt

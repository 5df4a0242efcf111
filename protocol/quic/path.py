"""One network path: whether the peer is really there (RFC 9000 §8), and its MTU (§14.3)."""

import math

from gossip.protocol.addresses import Address
from gossip.protocol.quic.packets import MIN_DATAGRAM
from gossip.protocol.quic.space import Sent

# UDP payloads that fit, over IPv6: a 1,420-byte tunnel, Ethernet, jumbo frames, macOS's loopback
# and Linux's.
_SIZES = (1372, 1452, 8952, 16336, 65488)
_PROBE_TRIES = 3  # RFC 8899's MAX_PROBES
_SEARCH_AGAIN = 600.0  # RFC 8899's PMTU_RAISE_TIMER
_BLACK_HOLE = 6  # losses in a row of large packets alone; a guess that 20% loss rarely reaches
CHALLENGE_TRIES = 5


class Path:
    def __init__(self, address: Address, validated: bool) -> None:
        self.address = address
        self.validated = validated
        self.received = self.sent = 0
        self.challenge = b""
        self.challenges_left = 0
        self.challenge_at = math.inf
        self.response: bytes | None = None
        self.forget_mtu()

    def forget_mtu(self) -> None:
        self.mtu = MIN_DATAGRAM
        self._probing = False
        self._failed_probes = 0
        self._search_at = -math.inf
        self._large_losses = 0

    @property
    def allowance(self) -> float:
        """Until the address is proven, we send it at most three times what it sent us."""
        return math.inf if self.validated else 3 * self.received - self.sent

    def poll_probe_size(self, now: float) -> int | None:
        """The size of the MTU probe to send now, if one is due."""
        if self._probing or now < self._search_at or self.mtu == _SIZES[-1]:
            return None
        self._probing = True
        return next(size for size in _SIZES if size > self.mtu)

    def handle_fates(self, acked: list[Sent], lost: list[Sent], now: float) -> None:
        if any(packet.size > MIN_DATAGRAM for packet in acked):
            self._large_losses = 0
        elif any(packet.size > MIN_DATAGRAM and not packet.is_mtu_probe for packet in lost):
            self._large_losses += 1
            if self._large_losses >= _BLACK_HOLE:
                self.mtu, self._large_losses, self._search_at = MIN_DATAGRAM, 0, now
        if not self._probing:
            return
        if probes := [packet.size for packet in acked if packet.is_mtu_probe]:
            self.mtu, self._probing, self._failed_probes = probes[-1], False, 0
        elif any(packet.is_mtu_probe for packet in lost):
            self._probing = False
            self._failed_probes += 1
            if self._failed_probes == _PROBE_TRIES:
                self._failed_probes, self._search_at = 0, now + _SEARCH_AGAIN

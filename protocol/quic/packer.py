"""Turns what a connection has to say into protected datagrams (RFC 9000 §12 to §14).

The interpreter's work for each packet is what limits speed, so every step takes a run of them.
"""

import math
from collections import deque
from collections.abc import Sequence
from itertools import count

from gossip.protocol.quic import frames
from gossip.protocol.quic.packets import (
    MIN_DATAGRAM,
    NUMBER_SIZE,
    TAG_SIZE,
    Level,
    long_header,
    short_header,
)
from gossip.protocol.quic.path import Path
from gossip.protocol.quic.recovery import Recovery
from gossip.protocol.quic.space import Sent, Space
from gossip.protocol.quic.streams import Streams

_MAX_BURST = 512 << 10  # bytes per call, so that one connection cannot hold up the others
_MAX_QUEUED_DATAGRAMS = 256

type Draft = tuple[bytes, Sequence[frames.Frame]]  # a payload, and its ack-eliciting frames


class Packer:
    def __init__(
        self, spaces: list[Space], streams: Streams, recovery: Recovery, ids: tuple[bytes, bytes]
    ) -> None:
        self._spaces, self._streams, self._recovery = spaces, streams, recovery
        self.local_id, self.peer_id = ids
        self.token = b""
        self.datagrams: deque[frames.Datagram] = deque(maxlen=_MAX_QUEUED_DATAGRAMS)
        self.release_at = math.inf  # when the pacer will let more out

    def pack(self, path: Path, established: bool, now: float) -> list[bytes]:
        """Every datagram that the congestion window, the pacer and the path allow now."""
        recovery = self._recovery
        congestion, rtt = recovery.congestion, recovery.rtt.smoothed
        window = congestion.window - recovery.in_flight
        budget = min(window, congestion.allowance(rtt, now), _MAX_BURST)
        datagrams: list[bytes] = []
        for space in self._spaces[: 3 if established else 2]:
            while space.sealer and path.allowance >= MIN_DATAGRAM:
                if not (drafts := self._draft(space, path, budget, now)):
                    break
                before = path.sent
                datagrams += self._seal(path, space, drafts, now)
                budget -= path.sent - before
                # A run is counted in frames, so small ones leave some of the budget unspent.
                if budget <= 0 or not (self._streams.pending or self.datagrams):
                    break
        # Probing costs bandwidth, so it waits until there is more to send than fits.
        if self._streams.pending and established and path.validated:
            if size := path.poll_probe_size(now):
                probe = frames.Ping().encode(), [frames.Ping()]
                datagrams += self._seal(path, self._spaces[-1], [probe], now, size, True)
        held = budget <= 0 and recovery.in_flight < congestion.window
        self.release_at = congestion.next_release(rtt) if held else math.inf
        return datagrams

    def seal_alone(
        self, path: Path, space: Space, payload: bytes, now: float, size: int = 0
    ) -> list[bytes]:
        """A datagram that is never resent, or none if the path does not allow so much."""
        least = MIN_DATAGRAM if space.level is Level.INITIAL else size
        if path.allowance < max(least, self._overhead(space) + len(payload)):
            return []
        return self._seal(path, space, [(payload, ())], now, size)

    def _seal(
        self,
        path: Path,
        space: Space,
        drafts: list[Draft],
        now: float,
        size: int = 0,
        is_mtu_probe: bool = False,
    ) -> list[bytes]:
        """A datagram for each draft, padded to `size`, or to the minimum if it is an Initial."""
        assert space.sealer
        payloads = [payload for payload, _ in drafts]
        if space.level is not Level.APPLICATION:  # one long header states one length for all
            size = max(map(len, payloads)) + self._overhead(space)
            size = MIN_DATAGRAM if space.level is Level.INITIAL else size
        if size:
            payloads = [payload.ljust(size - self._overhead(space), b"\0") for payload in payloads]
        first = space.next_number
        space.next_number += len(drafts)
        packets = space.sealer.protect(self._header(space, len(payloads[0])), first, payloads)
        sent = [
            Sent(number, now, len(packet), eliciting, is_mtu_probe)
            for number, packet, (_, eliciting) in zip(count(first), packets, drafts)
            if eliciting
        ]
        if sent:
            self._recovery.handle_sent(space, sent)
        path.sent += sum(map(len, packets))
        return packets

    def _header(self, space: Space, size: int) -> bytes:
        if space.level is Level.APPLICATION:
            assert space.sealer
            return short_header(self.peer_id, space.sealer.generation & 1)
        return long_header(space.level, self.peer_id, self.local_id, self.token, size)

    def _overhead(self, space: Space) -> int:
        if space.level is Level.APPLICATION:
            return 1 + len(self.peer_id) + NUMBER_SIZE + TAG_SIZE
        return len(self._header(space, 0)) + NUMBER_SIZE + TAG_SIZE

    def _draft(self, space: Space, path: Path, budget: float, now: float) -> list[Draft]:
        may_send = budget > 0 or space.probes
        has_more = space.control or self.datagrams or self._streams.pending or space.probes
        ack_at = space.received.ack_at
        ack_due = ack_at <= now or (ack_at != math.inf and may_send and has_more)
        payload = space.received.poll_ack(now).encode() if ack_due else b""
        drafts: list[Draft] = []
        eliciting: list[frames.Frame] = []
        if may_send:
            # Probes are small, in case it is size that stops our packets.
            size = path.mtu if path.validated and not space.probes else MIN_DATAGRAM
            room = size - self._overhead(space)
            limit = int(min(max(math.ceil(budget / size), space.probes), path.allowance / size))
            for frame in self._next(space, room - len(payload) - frames.STREAM_OVERHEAD, limit):
                encoded = frame.encode()
                if len(payload) + len(encoded) > room:
                    drafts.append((payload, eliciting))
                    payload, eliciting = encoded, [frame]
                else:
                    payload += encoded
                    eliciting.append(frame)
            if space.probes and not eliciting:
                payload, eliciting = payload + frames.Ping().encode(), [frames.Ping()]
            drafts += [(payload, eliciting)] if payload else []
            if space.probes > len(drafts) and limit > len(drafts):
                drafts.append((frames.Ping().encode(), [frames.Ping()]))
            space.probes = 0
            return drafts
        return [(payload, eliciting)] if payload else []

    def _next(self, space: Space, size: int, limit: int) -> list[frames.Frame]:
        """Control frames, and then at most `limit` that each hold up to `size` bytes of data."""
        found = list(space.control)
        space.control.clear()
        if space.level is not Level.APPLICATION:
            pieces = space.crypto_out.take(size, limit, size * limit)
            return found + [frames.Crypto(offset, data) for offset, data in pieces]
        while self.datagrams and limit:
            found.append(self.datagrams.popleft())
            limit -= 1
        return [*found, *self._streams.poll_frames(size, limit)]

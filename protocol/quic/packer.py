"""Turns what a connection has to say into protected datagrams (RFC 9000 §12 to §14)."""

import math
from collections import deque
from collections.abc import Sequence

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

_MIN_ROOM = 64  # below this a packet is not worth starting
_MAX_BURST = 2 << 20  # bytes per call, so that one connection cannot hold up the others
_MAX_QUEUED_DATAGRAMS = 256

Draft = tuple[Space, bytes, Sequence[frames.Frame]]  # a payload, and its ack-eliciting frames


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
        paced = min(congestion.allowance(rtt, now), _MAX_BURST)
        spaces = [space for space in self._spaces[: 3 if established else 2] if space.sealer]
        datagrams = []
        budget = min(window, paced)
        while path.allowance >= MIN_DATAGRAM:
            drafts = []
            room = path.mtu if path.validated else MIN_DATAGRAM
            for space in spaces:
                overhead = self._overhead(space)
                if draft := self._draft(space, room - overhead, budget > 0, now):
                    drafts.append(draft)
                    room -= overhead + len(draft[1])
            if not drafts:
                break
            datagrams.append(datagram := self.seal(path, drafts, now))
            budget -= len(datagram)
        # Probing costs bandwidth, so it waits until there is more to send than fits.
        if self._streams.pending and established and path.validated:
            if size := path.poll_probe_size(now):
                probe = (self._spaces[-1], frames.Ping().encode(), [frames.Ping()])
                datagrams.append(self.seal(path, [probe], now, size, is_mtu_probe=True))
        held = budget <= 0 and recovery.in_flight < congestion.window
        self.release_at = congestion.next_release(rtt) if held else math.inf
        return datagrams

    def seal(
        self, path: Path, drafts: list[Draft], now: float, size: int = 0, is_mtu_probe: bool = False
    ) -> bytes:
        """One datagram of these packets, padded to `size`, or to the minimum if one is Initial."""
        if drafts[0][0].level is Level.INITIAL:
            size = MIN_DATAGRAM
        if size:
            used = sum(self._overhead(space) + len(payload) for space, payload, _ in drafts)
            space, payload, eliciting = drafts[-1]
            drafts[-1] = space, payload + bytes(max(0, size - used)), eliciting
        datagram = b""
        for space, payload, eliciting in drafts:
            assert space.sealer
            number = space.next_number
            space.next_number += 1
            packet = space.sealer.protect(self._header(space, len(payload)), number, payload)
            if eliciting:
                sent = Sent(number, now, len(packet), eliciting, is_mtu_probe)
                self._recovery.handle_sent(space, sent)
            datagram += packet
        path.sent += len(datagram)
        return datagram

    def _header(self, space: Space, size: int) -> bytes:
        if space.level is Level.APPLICATION:
            assert space.sealer
            return short_header(self.peer_id, space.sealer.generation & 1)
        return long_header(space.level, self.peer_id, self.local_id, self.token, size)

    def _overhead(self, space: Space) -> int:
        if space.level is Level.APPLICATION:
            return 1 + len(self.peer_id) + NUMBER_SIZE + TAG_SIZE
        return len(self._header(space, 0)) + NUMBER_SIZE + TAG_SIZE

    def _draft(self, space: Space, room: int, may_send: bool, now: float) -> Draft | None:
        ack_at = space.received.ack_at
        if room < (_MIN_ROOM if ack_at == math.inf else 600):  # the longest acknowledgement
            return None
        payload = b"" if ack_at > now else space.received.poll_ack(now).encode()
        eliciting: list[frames.Frame] = []
        if may_send or space.probes:
            if space.probes:  # small, in case it is size that stops our packets
                room = min(room, MIN_DATAGRAM - self._overhead(space))
            if ack_at != math.inf and not payload and self._has_more(space):
                payload = space.received.poll_ack(now).encode()
            while (left := room - len(payload)) >= _MIN_ROOM and (frame := self._next(space, left)):
                eliciting.append(frame)
                payload += frame.encode()
            if space.probes:
                space.probes -= 1
                if not eliciting:
                    eliciting.append(frames.Ping())
                    payload += eliciting[0].encode()
        return (space, payload, eliciting) if payload else None

    def _has_more(self, space: Space) -> bool:
        return bool(space.control or self.datagrams or self._streams.pending)

    def _next(self, space: Space, room: int) -> frames.Frame | None:
        if space.control:
            return space.control.popleft()
        if space.level is not Level.APPLICATION:
            offset, data = space.crypto_out.take(room - frames.STREAM_OVERHEAD, room)
            return frames.Crypto(offset, data) if data else None
        if self.datagrams:
            return self.datagrams.popleft() if len(self.datagrams[0].data) + 3 <= room else None
        return self._streams.poll_frame(room - frames.STREAM_OVERHEAD)

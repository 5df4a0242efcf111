"""One connection: packets and timers in; datagrams, events and the next deadline out."""

import math
from collections.abc import Callable

from gossip.protocol.addresses import Address
from gossip.protocol.quic import frames
from gossip.protocol.quic.events import Closed, DatagramReceived, Established, Event
from gossip.protocol.quic.packer import Packer
from gossip.protocol.quic.packets import ID_SIZE, MIN_DATAGRAM, Level, Packet
from gossip.protocol.quic.parameters import IDLE_TIMEOUT, MAX_DATAGRAM
from gossip.protocol.quic.path import CHALLENGE_TRIES, Path
from gossip.protocol.quic.protection import KEY_LIFETIME, Opener, Sealer, initial_keys
from gossip.protocol.quic.recovery import Recovery
from gossip.protocol.quic.space import CRYPTO_WINDOW, Sent, Space
from gossip.protocol.quic.streams import Streams
from gossip.protocol.quic.tls import Credentials, Handshake
from gossip.protocol.quic.wire import Code, Violation

type Entropy = Callable[[int], bytes]

_KEEP_ALIVE = 4.0  # a third of the idle timeout, and within any NAT's memory
_MAX_PATHS = 4
_MAX_EARLY = 16  # packets that overtook their keys
_MAX_CONTROL = 4096  # frames that a peer can make us queue while it acknowledges none
_HANDSHAKE_FRAMES = (frames.Ping, frames.Ack, frames.Crypto, frames.Close)
_PROBING_FRAMES = (frames.PathChallenge, frames.PathResponse)


class Connection:
    """`original_id` is the destination id of the client's first packet. A client has a `token`."""

    def __init__(
        self,
        credentials: Credentials,
        address: Address,
        original_id: bytes,
        token: bytes | None,
        entropy: Entropy,
        now: float,
    ) -> None:
        self.credentials = credentials
        self.is_client = token is not None
        self.original_id = original_id
        self.tls = Handshake(credentials, self.is_client)
        self.path = Path(address, validated=self.is_client)
        self.established = False
        self.closed = False  # nothing more can be said, though a close may still be repeated
        self.finished = False  # may be forgotten
        self._entropy = entropy
        self._paths = {address: self.path}
        self._spaces = [Space(level) for level in Level]
        self._initial, self._handshake, self._application = self._spaces
        self._initial.sealer, self._initial.opener = initial_keys(original_id, self.is_client)
        self._recovery = Recovery()
        self.streams = Streams(self.is_client, self._application.control)
        ids = entropy(ID_SIZE), original_id
        self._packer = Packer(self._spaces, self.streams, self._recovery, ids)
        self._packer.token = token or b""
        self._events: list[Event] = []
        self._early: list[tuple[Packet, Address]] = []
        self._heard = False
        self._confirmed = False
        self._close: frames.Close | None = None
        self._close_due = False
        self._heard_since_close = 0
        self._idle_at = now + IDLE_TIMEOUT
        self._ping_at = math.inf
        self._moving_to: Path | None = None
        if self.is_client:
            self._run_tls(Level.INITIAL, b"")

    @property
    def local_id(self) -> bytes:
        return self._packer.local_id

    @property
    def peer_id(self) -> bytes:
        return self._packer.peer_id

    @property
    def rtt(self) -> float:
        return self._recovery.rtt.smoothed

    @property
    def key_generation(self) -> int:
        return self._application.opener.generation if self._application.opener else 0

    def send_datagram(self, data: bytes) -> None:
        if len(data) > MAX_DATAGRAM:
            raise ValueError(f"a datagram holds at most {MAX_DATAGRAM} bytes")
        self._packer.datagrams.append(frames.Datagram(data))

    def update_keys(self) -> None:
        """Move to the next keys, if the peer has acknowledged the present ones (RFC 9001 §6.1)."""
        space = self._application
        if self._confirmed and space.sealer and space.largest_acked >= space.sealer.first_number:
            space.sealer.update(space.next_number)

    def migrate(self, address: Address, now: float) -> None:
        """Move to another address of the peer, if it answers there."""
        if self._confirmed and address != self.path.address:
            self._moving_to = path = self._path(address)
            path.received += MIN_DATAGRAM * CHALLENGE_TRIES  # our owner vouches for this address
            self._challenge(path, now)

    def close(self, reason: str, now: float) -> None:
        self._end(frames.Close(Code.NO_ERROR, reason, True), reason, now)

    def handle_packets(self, packets: list[Packet], address: Address, now: float) -> None:
        """A run of packets of one level, from one address."""
        if self.closed:
            # Ever more rarely, or two closes that cross would echo (RFC 9000 §10.2.1).
            self._heard_since_close += 1
            self._close_due |= self._heard_since_close.bit_count() == 1
            return
        try:
            self._receive(packets, address, now)
            if self._early and any(self._spaces[p.level].opener for p, _ in self._early):
                early, self._early = self._early, []
                for waiting, source in sorted(early, key=lambda pair: pair[0].level):
                    self._receive([waiting], source, now)
        except Violation as violation:
            self._end(frames.Close(violation.code, str(violation), False), str(violation), now)

    def handle_timer(self, now: float) -> None:
        if now >= self._idle_at:
            self._end(None, "timed out", now)
            self.finished = True
        if self.closed:
            return
        if now >= self._ping_at:
            self._ping_at = math.inf
            self._application.control.append(frames.Ping())
        for space in self._spaces:
            if now >= space.loss_at:
                self._settle(space, [], now)
        if probed := [space for space in self._spaces if now >= self._probe_at(space)]:
            self._recovery.timeouts += 1
            for space in probed:
                self._probe(space, now)

    def poll_events(self) -> list[Event]:
        events, self._events = self._events, []
        ending = [events.pop()] if events and isinstance(events[-1], Closed) else []
        return events + self.streams.poll_events() + ending

    def poll_transmit(self, now: float) -> list[tuple[Address, list[bytes]]]:
        if self.closed:
            return self._transmit_close(now)
        sealer = self._application.sealer
        if sealer and self._application.next_number - sealer.first_number > KEY_LIFETIME:
            self.update_keys()
        transmits = [
            (path.address, self._check_path(path, now))
            for path in self._paths.values()
            if (path.response or now >= path.challenge_at) and self.established
        ]
        if datagrams := self._packer.pack(self.path, self.established, now):
            transmits.append((self.path.address, datagrams))
            if self.is_client and self._handshake.next_number and not self._initial.discarded:
                self._recovery.discard(self._initial)
        return transmits

    def poll_deadline(self) -> float:
        if self.closed:
            return self._idle_at
        deadline = min(self._idle_at, self._ping_at, self._packer.release_at)
        for path in self._paths.values():
            deadline = min(deadline, path.challenge_at)
        if self.path.allowance >= MIN_DATAGRAM:
            for space in self._spaces:
                if space.sealer and (self.established or space is not self._application):
                    deadline = min(
                        deadline, space.received.ack_at, space.loss_at, self._probe_at(space)
                    )
        return deadline

    def _receive(self, packets: list[Packet], address: Address, now: float) -> None:
        space = self._spaces[packets[0].level]
        if not space.opener or (space is self._application and not self.established):
            if not space.discarded:
                self._early += [(p, address) for p in packets[: _MAX_EARLY - len(self._early)]]
            return
        expected, add = space.received.largest + 1, space.received.add
        opened = [new for new in space.opener.unprotect(packets, expected) if add(new[0], now)]
        if not opened:
            return
        path = self.path
        if address != path.address and self._confirmed:
            path = self._path(address)
        path.received += sum([size for _, _, size in opened])
        self._idle_at = now + IDLE_TIMEOUT
        if space is self._application:
            # The server waits longer, so that normally only one end pings.
            self._ping_at = now + _KEEP_ALIVE + (not self.is_client)
            if space.sealer and space.opener.generation > space.sealer.generation:
                space.sealer.update(space.next_number)
        elif not self._heard:
            self._heard, self._packer.peer_id = True, packets[0].source
            self._handshake.last_sent_at = now  # its probe timer runs from here
        elif space is self._handshake and not self.is_client and not self._initial.discarded:
            self.path.validated = True
            self._recovery.discard(self._initial)
        received = [frame for _, payload, _ in opened for frame in frames.parse_frames(payload)]
        eliciting = self._handle_frames(space, path, received, now)
        if eliciting and not space.discarded:
            space.received.elicit(len(opened) == 1 and opened[0][0] == expected, now)
        if path is not self.path and space.received.largest >= expected:
            if not all(isinstance(frame, _PROBING_FRAMES) for frame in received):
                self._follow(path, now)

    def _handle_frames(
        self, space: Space, path: Path, received: list[frames.Frame], now: float
    ) -> bool:
        if space is not self._application:
            if not all(isinstance(frame, _HANDSHAKE_FRAMES) for frame in received):
                raise Violation(Code.PROTOCOL_VIOLATION, "a frame not allowed in a handshake")
        data = [frame for frame in received if type(frame) is frames.Stream]
        if eliciting := bool(data):
            self.streams.handle_data(data)
        for frame in received:
            if type(frame) is not frames.Stream and not self.closed:
                eliciting = self._handle_frame(space, path, frame, now) or eliciting
        return eliciting

    def _handle_frame(self, space: Space, path: Path, frame: frames.Frame, now: float) -> bool:
        """Act on a frame, and say whether it asks to be acknowledged."""
        match frame:
            case frames.Ack():
                self._settle(space, self._recovery.handle_ack(space, frame, now), now)
                return False
            case frames.Crypto() if space is not self._application:
                if frame.offset + len(frame.data) > CRYPTO_WINDOW:
                    raise Violation(Code.CRYPTO_BUFFER_EXCEEDED, "the handshake is too long")
                space.crypto_in.add(frame.offset, frame.data)
                if data := space.crypto_in.read():
                    self._run_tls(space.level, data)
            case frames.HandshakeDone():
                if not self.is_client:
                    raise Violation(Code.PROTOCOL_VIOLATION, "HANDSHAKE_DONE from a client")
                self._confirm()
            case frames.PathChallenge():
                path.response = frame.data
            case frames.PathResponse():
                self._validate(frame.data, now)
            case frames.Datagram():
                if len(frame.data) > MAX_DATAGRAM:
                    raise Violation(Code.PROTOCOL_VIOLATION, "a datagram is too large")
                self._events.append(DatagramReceived(frame.data))
            case frames.Close():
                self._end(None, frame.reason or "closed by the peer", now)
                return False
            case _:
                self.streams.handle_frame(frame)
                if len(space.control) > _MAX_CONTROL:
                    raise Violation(Code.PROTOCOL_VIOLATION, "too many unacknowledged frames")
        return True

    def _run_tls(self, level: Level, data: bytes) -> None:
        for reply_level, reply in self.tls.handle_data(level, data):
            self._spaces[reply_level].crypto_out.write(reply)
        for (key_level, ours), secret in self.tls.secrets.items():
            space = self._spaces[key_level]
            if ours and not space.sealer and not space.discarded:
                space.sealer = Sealer(self.tls.suite, secret)
            elif not ours and not space.opener and not space.discarded:
                space.opener = Opener(self.tls.suite, secret)
        if self.tls.peer_certificate and not self.established:
            self.established = True
            self._events.append(Established(self.tls.peer_certificate))
            if not self.is_client:
                self._application.control.append(frames.HandshakeDone())
                self._confirm()

    def _confirm(self) -> None:
        self._confirmed = True
        self._recovery.discard(self._handshake)

    def _settle(self, space: Space, acked: list[Sent], now: float) -> None:
        """Deal with packets that were acknowledged, and those that this shows to be lost."""
        lost = self._recovery.detect_lost(space, now)
        for packet in acked:
            for frame in packet.frames:
                if isinstance(frame, frames.Stream):
                    self.streams.handle_fate(frame, lost=False)
        for packet in lost:
            self._resend(space, packet)
        self.path.handle_fates(acked, lost, now)
        if self.path.mtu != self._recovery.congestion.packet_size:
            self._recovery.congestion.resize(self.path.mtu)

    def _resend(self, space: Space, packet: Sent) -> None:
        for frame in packet.frames:
            if isinstance(frame, frames.Stream):
                self.streams.handle_fate(frame, lost=True)
            elif isinstance(frame, frames.Crypto):
                space.crypto_out.lost.append((frame.offset, frame.data))
            elif not isinstance(frame, frames.Ping | frames.Datagram):
                space.control.append(frame)
        packet.frames = ()

    def _probe_at(self, space: Space) -> float:
        if space is self._application and not self._confirmed:
            return math.inf  # the peer may not have the keys yet (RFC 9002 §6.2.1)
        # A server may be mute for want of bytes from us, so a client probes even with nothing in
        # flight (RFC 9002 §6.2.2.1).
        prodding = self.is_client and not self.established and space is not self._application
        if not space.sealer or not (space.sent or prodding) or self.path.allowance < MIN_DATAGRAM:
            return math.inf
        return self._recovery.probe_at(space)

    def _probe(self, space: Space, now: float) -> None:
        space.probes, space.last_sent_at = 2, now
        for packet in [packet for packet in space.sent if packet.frames][:2]:
            self._resend(space, packet)

    def _path(self, address: Address) -> Path:
        if address not in self._paths:
            if len(self._paths) == _MAX_PATHS:
                del self._paths[next(old for old in self._paths if old != self.path.address)]
            self._paths[address] = Path(address, validated=False)
        return self._paths[address]

    def _follow(self, path: Path, now: float) -> None:
        """The peer's newest packet came from elsewhere. We move once it answers there."""
        self._moving_to = path
        if path.challenge_at == math.inf:
            self._challenge(path, now)

    def _challenge(self, path: Path, now: float) -> None:
        path.challenge, path.challenge_at = self._entropy(8), now
        path.challenges_left = CHALLENGE_TRIES

    def _check_path(self, path: Path, now: float) -> list[bytes]:
        payload = b""
        if path.response:
            payload, path.response = frames.PathResponse(path.response).encode(), None
        if now >= path.challenge_at:
            payload += frames.PathChallenge(path.challenge).encode()
            path.challenges_left -= 1
            retry = max(self._recovery.rtt.probe_timeout, 0.1)
            path.challenge_at = now + retry if path.challenges_left else math.inf
        size = int(min(MIN_DATAGRAM, max(path.allowance, 0) / CHALLENGE_TRIES * 2))
        return self._packer.seal_alone(path, self._application, payload, now, size)

    def _validate(self, response: bytes, now: float) -> None:
        for path in self._paths.values():
            if path.challenge == response:
                path.validated, path.challenge, path.challenge_at = True, b"", math.inf
                if path is self._moving_to:
                    self.path, self._moving_to = path, None
                    path.forget_mtu()
                    self._recovery.restart(now)
                    self._application.probes = 1  # so that the peer follows
                return

    def _end(self, close: frames.Close | None, reason: str, now: float) -> None:
        if not self.closed:
            self.closed, self._close, self._close_due = True, close, close is not None
            self._idle_at = now + 3 * self._recovery.rtt.probe_timeout
            self._events.append(Closed(reason))

    def _transmit_close(self, now: float) -> list[tuple[Address, list[bytes]]]:
        if not self._close or not self._close_due:
            return []
        self._close_due = False
        masked = frames.Close(Code.APPLICATION_ERROR, "", False)  # RFC 9000 §10.2.3
        datagrams = []
        for space in self._spaces:
            if space.sealer:
                hide = self._close.by_application and space is not self._application
                payload = (masked if hide else self._close).encode()
                datagrams += self._packer.seal_alone(self.path, space, payload, now)
        return [(self.path.address, datagrams)]

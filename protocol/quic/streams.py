"""Bidirectional streams and flow control (RFC 9000 §2 to §4)."""

from collections import deque
from itertools import zip_longest

from gossip.protocol.quic import frames
from gossip.protocol.quic.buffers import ReceiveBuffer, SendBuffer
from gossip.protocol.quic.events import Event, StreamData, StreamReset, StreamStopped
from gossip.protocol.quic.parameters import CONNECTION_WINDOW, MAX_STREAMS, STREAM_WINDOW
from gossip.protocol.quic.wire import Code, Violation

_TURN = 32  # packets that one stream sends before the next may


class _Stream:
    def __init__(self, id: int) -> None:
        self.id = id
        self.out = SendBuffer()
        self.send_limit = STREAM_WINDOW
        self.finished = False  # nothing more will be written
        self.fin_due = False
        self.aborted = False
        self.in_flight = 0  # frames
        self.incoming = ReceiveBuffer(STREAM_WINDOW)
        self.receive_limit = STREAM_WINDOW
        self.highest = 0
        self.consumed = 0
        self.final_size: int | None = None
        self.discarding = False  # the owner will read no more
        self.ended = False  # the peer will send no more


class Streams:
    """Every stream of one connection. Frames other than STREAM are queued on `control`."""

    def __init__(self, is_client: bool, control: deque[frames.Frame]) -> None:
        self._control = control
        self._streams: dict[int, _Stream] = {}
        self._side = 0 if is_client else 1
        self._opened = [0, 0]  # by initiator: client, server
        self._allowed = [MAX_STREAMS, MAX_STREAMS]
        self._sendable: dict[int, _Stream] = {}  # in order of their next turn
        self._readable: dict[int, _Stream] = {}
        self._withheld: list[frames.StopSending | frames.ResetStream] = []
        self._events: list[Event] = []
        self._send_limit = self._receive_limit = CONNECTION_WINDOW
        self._sent = self._received = self._consumed = 0

    def open(self) -> int:
        """A new stream. Past the peer's limit, its data waits until that is raised."""
        id = 4 * self._opened[self._side] + self._side
        self._opened[self._side] += 1
        self._streams[id] = _Stream(id)
        return id

    def write(self, id: int, data: bytes, fin: bool = False) -> None:
        stream = self._streams.get(id)
        if stream and not stream.finished:
            stream.out.write(data)
            stream.finished = stream.fin_due = fin
            self._sendable[id] = stream

    def unsent(self, id: int) -> int:
        return self._streams[id].out.unsent if id in self._streams else 0

    def consume(self, id: int, size: int) -> None:
        """The owner has dealt with `size` more bytes, so the peer may send that many more."""
        if (stream := self._streams.get(id)) and not stream.discarding:
            self._release(stream, stream.consumed + size)
            if not stream.ended and stream.receive_limit - stream.consumed < STREAM_WINDOW * 3 // 4:
                stream.receive_limit = stream.consumed + STREAM_WINDOW
                self._control.append(frames.MaxStreamData(id, stream.receive_limit))
            self._retire(stream)

    def close(self, id: int) -> None:
        """Stop reading. What was written with a fin is still delivered; anything else is reset."""
        if stream := self._streams.get(id):
            if not stream.ended and not stream.discarding:
                self._announce(frames.StopSending(id, 0))
            if not stream.finished:
                self._abort(stream)
            self._discard(stream)

    def handle_data(self, received: list[frames.Stream]) -> None:
        """Frames that follow one another are dealt with as one."""
        start = 0
        for at, (frame, after) in enumerate(zip_longest(received, received[1:]), 1):
            end = frame.offset + len(frame.data)
            if after and after.offset == end and after.stream == frame.stream and not frame.fin:
                continue
            run, start = received[start:at], at
            if stream := self._find(frame.stream):
                self._account(stream, end, frame.fin)
                if stream.discarding:
                    self._discard(stream)
                else:
                    stream.incoming.add(run[0].offset, b"".join([piece.data for piece in run]))
                    self._readable[stream.id] = stream

    def handle_frame(self, frame: frames.Frame) -> None:
        match frame:
            case frames.ResetStream():
                if stream := self._find(frame.stream):
                    self._account(stream, frame.final_size, True)
                    if not stream.ended:
                        self._events.append(StreamReset(stream.id))
                        self._discard(stream)
            case frames.StopSending():
                if (stream := self._find(frame.stream)) and not stream.aborted:
                    self._events.append(StreamStopped(stream.id))
                    self._abort(stream)
                    self._retire(stream)
            case frames.MaxStreamData():
                if stream := self._find(frame.stream):
                    stream.send_limit = max(stream.send_limit, frame.limit)
                    self._sendable[stream.id] = stream
            case frames.MaxData():
                self._send_limit = max(self._send_limit, frame.limit)
                self._sendable.update(self._streams)
            case frames.MaxStreams():
                self._allowed[self._side] = max(self._allowed[self._side], frame.limit)
                self._sendable.update(self._streams)
                withheld, self._withheld = self._withheld, []
                for ending in withheld:
                    self._announce(ending)

    def handle_fate(self, frame: frames.Stream, lost: bool) -> None:
        stream = self._streams.get(frame.stream)
        if stream is None or stream.aborted:
            return
        stream.in_flight -= 1
        if lost:
            if frame.data:
                stream.out.lost.append((frame.offset, frame.data))
            stream.fin_due |= frame.fin
            self._sendable[stream.id] = stream
        elif stream.finished:
            self._retire(stream)

    @property
    def count(self) -> int:
        return len(self._streams)

    @property
    def pending(self) -> bool:
        return bool(self._sendable)

    def poll_frames(self, size: int, limit: int) -> list[frames.Stream]:
        """At most `limit` frames of up to `size` bytes of data. Streams take turns."""
        found: list[frames.Stream] = []
        while self._sendable and len(found) < limit:
            stream = self._sendable.pop(next(iter(self._sendable)))
            if stream.aborted or not self._may_send(stream.id):
                continue
            out, id = stream.out, stream.id
            before = out.offset
            credit = min(stream.send_limit - before, self._send_limit - self._sent)
            pieces = out.take(size, min(limit - len(found), _TURN), credit)
            self._sent += out.offset - before
            turn = [frames.Stream(id, offset, data, False) for offset, data in pieces]
            if stream.fin_due and not out.unsent and not out.lost:
                if not turn or turn[-1].offset + len(turn[-1].data) != out.offset:
                    turn.append(frames.Stream(id, out.offset, b"", False))
                turn[-1].fin, stream.fin_due = True, False
            stream.in_flight += len(turn)
            if turn and (out.unsent or out.lost):
                self._sendable[id] = stream
            found += turn
        return found

    def poll_events(self) -> list[Event]:
        events, self._events = self._events, []
        for stream in self._readable.values():
            if not stream.ended and not stream.discarding:
                stream.ended = stream.incoming.offset == stream.final_size
                if (data := stream.incoming.read()) or stream.ended:
                    events.append(StreamData(stream.id, data, stream.ended))
                    self._retire(stream)
        self._readable.clear()
        return events

    def _may_send(self, id: int) -> bool:
        return id >> 2 < self._allowed[id & 1]

    def _find(self, id: int) -> _Stream | None:
        """The stream that a frame names, opening it if it is the peer's, or None if retired."""
        if stream := self._streams.get(id):
            return stream
        side, index = id & 1, id >> 2
        if id & 2 or index >= self._allowed[side]:
            raise Violation(Code.STREAM_LIMIT_ERROR, "too many streams")
        if side == self._side and index >= self._opened[side]:
            raise Violation(Code.STREAM_STATE_ERROR, "a frame for a stream we have not opened")
        while self._opened[side] <= index:
            new = 4 * self._opened[side] + side
            self._streams[new] = _Stream(new)
            self._opened[side] += 1
            self._events.append(StreamData(new, b"", False))
        return self._streams.get(id)

    def _account(self, stream: _Stream, end: int, final: bool) -> None:
        if final or stream.final_size is not None:
            size = end if stream.final_size is None else stream.final_size
            if max(end, stream.highest) > size or (final and end != size):
                raise Violation(Code.FINAL_SIZE_ERROR, "the stream's final size changed")
            stream.final_size = size
        if end > stream.highest:
            self._received += end - stream.highest
            stream.highest = end
            if end > stream.receive_limit or self._received > self._receive_limit:
                raise Violation(Code.FLOW_CONTROL_ERROR, "more data than we allowed")

    def _release(self, stream: _Stream, upto: int) -> None:
        self._consumed += upto - stream.consumed
        stream.consumed = upto
        if self._receive_limit - self._consumed < CONNECTION_WINDOW * 7 // 8:
            self._receive_limit = self._consumed + CONNECTION_WINDOW
            self._control.append(frames.MaxData(self._receive_limit))

    def _discard(self, stream: _Stream) -> None:
        stream.discarding = True
        stream.ended = stream.final_size is not None
        stream.incoming = ReceiveBuffer(0)
        self._release(stream, stream.highest)
        self._retire(stream)

    def _abort(self, stream: _Stream) -> None:
        stream.aborted = stream.finished = True
        stream.out.clear()
        self._announce(frames.ResetStream(stream.id, 0, stream.out.offset))

    def _announce(self, frame: frames.StopSending | frames.ResetStream) -> None:
        """Queue a frame, unless the peer may not hear of its stream yet."""
        (self._control if self._may_send(frame.stream) else self._withheld).append(frame)

    def _retire(self, stream: _Stream) -> None:
        out = stream.out
        busy = stream.fin_due or stream.in_flight or out.unsent or out.lost
        sent = stream.aborted or (stream.finished and not busy)
        received = stream.ended and stream.consumed == stream.final_size
        if sent and received and self._streams.pop(stream.id, None) is not None:
            side = stream.id & 1
            if side != self._side:
                self._allowed[side] += 1
                self._control.append(frames.MaxStreams(self._allowed[side]))

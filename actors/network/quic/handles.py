"""What other actors hold of a connection. Handles act by messages to the core, which feeds them."""

from collections import deque
from collections.abc import Callable

import trio
from attrs import frozen

from gossip.actors.runtime.mailbox import Mailbox
from gossip.protocol.addresses import Address
from gossip.protocol.quic import connection as quic
from gossip.protocol.quic import events
from gossip.protocol.quic.endpoint import Realm

HIGH_WATER = 2 << 20  # unsent bytes above which a writer waits
_CREDIT_STEP = 64 << 10  # tell the core of reads in steps of this size


class Disconnected(trio.BrokenResourceError):
    """The stream was reset, or its connection is gone."""


@frozen(eq=False)
class Act:
    """Have the core do something to one connection's state machine."""

    connection: Connection
    action: Callable[[quic.Connection], None]


class Connection:
    def __init__(self, core: Mailbox[Act], state: quic.Connection, realm: Realm) -> None:
        self._core, self.state, self.realm = core, state, realm
        self._streams: dict[int, Stream] = {}
        self._incoming: deque[Stream] = deque()
        self._changed = trio.lowlevel.ParkingLot()
        self.certificate = b""
        self.ended: str | None = None  # why

    @property
    def address(self) -> Address:
        return self.state.path.address

    @property
    def rtt(self) -> float:
        return self.state.rtt

    def act(self, action: Callable[[quic.Connection], None]) -> None:
        # Each stream bounds what it has outstanding, so these need no room in the mailbox.
        self._core.nudge(Act(self, action))

    async def established(self) -> None:
        await self._until(lambda: self.certificate)

    def open_stream(self) -> Stream:
        id = self.state.streams.open()  # only takes a number
        stream = self._streams[id] = Stream(self, id)
        return stream

    async def accept_stream(self) -> Stream:
        await self._until(lambda: self._incoming)
        return self._incoming.popleft()

    def close(self, reason: str) -> None:
        self.act(lambda state: state.close(reason, trio.current_time()))

    def feed(self, event: events.Event) -> None:
        """For the core alone."""
        match event:
            case events.StreamData(id) | events.StreamReset(id) | events.StreamStopped(id):
                if event == events.StreamData(id, b"", False):  # the peer has opened it
                    self._streams[id] = Stream(self, id)
                    self._incoming.append(self._streams[id])
                elif stream := self._streams.get(id):
                    stream.feed(event)
                    return
            case events.Established(certificate):
                self.certificate = certificate
            case events.Closed(reason):
                self.ended = reason
                for stream in self._streams.values():
                    stream.wake()
        self._changed.unpark_all()

    def wake_writers(self) -> None:
        for stream in self._streams.values():
            if stream.blocked and stream.unsent <= HIGH_WATER:
                stream.wake()

    def forget(self, id: int) -> None:
        if self._streams.pop(id, None):
            self.act(lambda state: state.streams.close(id))

    async def _until(self, condition: Callable[[], object]) -> None:
        while not condition():
            if self.ended is not None:
                raise Disconnected(self.ended)
            await self._changed.park()


class Stream(trio.abc.HalfCloseableStream):
    def __init__(self, connection: Connection, id: int) -> None:
        self._connection, self._id = connection, id
        self._chunks: deque[bytes] = deque()
        self._fin = self._reset = self._stopped = False
        self._uncredited = self._queued = 0
        self._changed = trio.lowlevel.ParkingLot()
        self.blocked = False

    @property
    def unsent(self) -> int:
        return self._queued + self._connection.state.streams.unsent(self._id)

    def write(self, data: bytes, fin: bool = False) -> None:
        """Queue bytes without waiting. The caller keeps `unsent` within bounds."""

        def write(state: quic.Connection) -> None:
            self._queued -= len(data)
            state.streams.write(self._id, data, fin)

        self._queued += len(data)
        self._connection.act(write)

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await self.wait_send_all_might_not_block()
        self.write(bytes(data))

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()
        while True:
            self._check(self._stopped)
            self.blocked = self.unsent > HIGH_WATER
            if not self.blocked:
                return
            await self._changed.park()

    async def send_eof(self) -> None:
        self.write(b"", fin=True)
        await trio.lowlevel.checkpoint()

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        if self._chunks or self._fin:
            await trio.lowlevel.checkpoint()
        while not self._chunks and not self._fin:
            self._check(self._reset)
            await self._changed.park()
        data = self._chunks.popleft() if self._chunks else b""
        if max_bytes is not None and len(data) > max_bytes:
            self._chunks.appendleft(data[max_bytes:])
            data = data[:max_bytes]
        self._uncredited += len(data)
        if (size := self._uncredited) >= _CREDIT_STEP:
            self._uncredited = 0
            self._connection.act(lambda state: state.streams.consume(self._id, size))
        return data

    def close(self) -> None:
        """What was written before `send_eof` is still delivered. Otherwise it is reset."""
        self._reset = self._stopped = True
        self._connection.forget(self._id)
        self.wake()

    async def aclose(self) -> None:
        self.close()
        await trio.lowlevel.checkpoint()

    def feed(self, event: events.Event) -> None:
        if isinstance(event, events.StreamData):
            if event.data:
                self._chunks.append(event.data)
            self._fin = event.fin
        self._reset |= isinstance(event, events.StreamReset)
        self._stopped |= isinstance(event, events.StreamStopped)
        self.wake()

    def wake(self) -> None:
        self._changed.unpark_all()

    def _check(self, broken: bool) -> None:
        if broken or self._connection.ended is not None:
            raise Disconnected(self._connection.ended or "the stream was reset")

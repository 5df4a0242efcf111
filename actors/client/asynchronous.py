"""The Trio driver of a connection to the supervisor. A call needs no thread."""

import _socket as socket
from collections.abc import Callable
from contextlib import closing
from typing import cast

import trio

from gossip.actors.client.blocking import Client
from gossip.actors.client.dialer import Dialer, WhenAbsent
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.connection import Answer, Connection, Item, Outdated
from gossip.protocol.control.operation import Operation, Request, Stream
from gossip.protocol.errors import Lost, Refusal, StoreFailed, Unavailable
from gossip.protocol.framing import frame


class AsyncClient:
    """One connection, made on first use. Closing it cancels its call, and ends its loans."""

    def __init__(
        self, home: str, caller: Caller, when_absent: WhenAbsent, parent: Dialer | None = None
    ) -> None:
        self.home, self.caller = home, caller
        self.dialer = Dialer(home, when_absent, parent)
        self._socket: socket.socket | None = None
        self._stream: trio.SocketStream | None = None
        self._connection = Connection()
        self._turn = trio.Lock()

    @classmethod
    def beside(cls, client: Client | AsyncClient, when_absent: WhenAbsent) -> AsyncClient:
        return cls(client.home, client.caller, when_absent, client.dialer)

    def another(self) -> AsyncClient:
        return self.beside(self, self.dialer.when_absent)

    def __enter__(self) -> AsyncClient:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The next call connects again."""
        if self._socket and self._stream:
            self.dialer.forget(self._socket)
            self._socket.close()
            self._stream.socket.close()
        self._socket, self._stream, self._connection = None, None, Connection()

    async def call[R](self, request: Operation[R]) -> R:
        tries = 0
        async with self._turn:
            while True:
                try:
                    await self._begin(request, is_repeat=tries > 0)
                    answer: R = (await self.receive()).value
                    return answer
                except Outdated:
                    self.close()
                    await self.in_thread(Client.replace_supervisor)
                except (Lost, StoreFailed, Unavailable) as error:
                    await trio.sleep(self.dialer.pause_after(error, request, tries := tries + 1))

    async def open[T](self, request: Stream[T]) -> Items[T]:
        """The connection can take another call once the items have ended."""
        await self._begin(request)
        return Items(self)

    async def in_thread[R](self, job: Callable[[Client], R]) -> R:
        """Run blocking calls on a connection of their own, which a cancel ends."""
        client = Client(self.home, self.caller, self.dialer.when_absent, self.dialer)

        def run() -> R:
            with client:
                return job(client)

        try:
            alone = trio.CapacityLimiter(1)  # it may wait for long, and must hold up no other
            return await trio.to_thread.run_sync(run, abandon_on_cancel=True, limiter=alone)
        finally:
            client.dialer.interrupt()

    async def send(self, data: bytes) -> None:
        if not self._stream:
            raise self.dialer.lost()
        try:
            await self._stream.send_all(data)
        except trio.BrokenResourceError, trio.ClosedResourceError:
            raise self.dialer.lost() from None

    async def receive(self) -> Item | Answer:
        """A cancel loses nothing."""
        while not (event := self._connection.poll_event()):
            try:
                data = self._stream and await self._stream.receive_some(self._connection.wanted)
            except trio.BrokenResourceError, trio.ClosedResourceError:
                data = b""
            if not data:
                self.close()
                raise self.dialer.lost()
            self._connection.handle_data(bytes(data))
        return event

    async def _begin(self, request: Request, is_repeat: bool = False) -> None:
        if self._stream and not self._connection.is_busy:  # or its last call was cancelled
            try:
                await self._request(request, is_repeat)
                return
            except Lost:
                pass  # an old connection has gone stale
        self.close()
        while not (sock := self.dialer.try_dial()):
            await self.in_thread(_await_supervisor)
        duplicate = trio.socket.fromfd(sock.fileno(), sock.family, sock.type)
        self._socket, self._stream = sock, trio.SocketStream(duplicate)
        await self._request(request, is_repeat)

    async def _request(self, request: Request, is_repeat: bool) -> None:
        data = self._connection.handle_request(request, self.caller, is_repeat)
        await self.send(data)


def _await_supervisor(client: Client) -> None:
    with closing(client.dialer.dial()) as sock:
        client.dialer.forget(sock)


class Items[T]:
    """An open stream."""

    def __init__(self, client: AsyncClient) -> None:
        self._client, self._has_ended = client, False

    async def next(self) -> T | None:
        """None once it has ended. If it was refused, that is raised."""
        if not self._has_ended:
            event = await self._client.receive()
            self._has_ended = isinstance(event, Answer)
        return None if self._has_ended else cast(T, event.value)

    async def first(self) -> T:
        if (item := await self.next()) is None:
            raise Refusal("the supervisor ended the stream before it began")
        return item

    async def send(self, chunk: bytes) -> None:
        """Into a tunnel. An empty chunk ends our side of it."""
        await self._client.send(frame(chunk))

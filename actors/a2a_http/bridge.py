"""The two ends of a bridge. Each request crosses on a QUIC stream of its own."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from copy import replace
from itertools import chain, repeat

import trio

from gossip.actors.a2a_http import http, proxy, server
from gossip.actors.a2a_http.server import Exchange, HttpError
from gossip.actors.client.asynchronous import AsyncClient, Items
from gossip.actors.client.dialer import WhenAbsent
from gossip.protocol.control.answers.bridge import ConnectedBridge, ExposedBridge
from gossip.protocol.control.operation import Stream, Tunnel
from gossip.protocol.control.operations.bridge import (
    AcceptTunnel,
    ConnectBridge,
    ExposeBridge,
    OpenTunnel,
)
from gossip.protocol.errors import Absent, Lost, Refusal
from gossip.protocol.interop.rpc import CARD_PATH

_NOWHERE = "bridge.invalid"  # stands for the agent's address between the two ends
_TOKEN = b"gossip-token"


class TunnelStream(trio.abc.HalfCloseableStream):
    """A QUIC stream, by way of the supervisor."""

    def __init__(self, chunks: Items[bytes]) -> None:
        self._chunks, self._ended = chunks, False

    @classmethod
    async def open(cls, client: AsyncClient, request: Tunnel) -> TunnelStream:
        chunks = await client.open(request)
        await chunks.first()
        return cls(chunks)

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        if self._ended:
            raise trio.BrokenResourceError("the other end of the bridge is gone")
        await self._chunks.send(bytes(data))

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        data = b"" if self._ended else await self._chunks.next() or b""
        self._ended = not data
        return data

    async def send_eof(self) -> None:
        """Returns once the supervisor has all that was sent, so that closing loses none of it."""
        with trio.move_on_after(http.STALL):
            await self._chunks.send(b"")
            while await self.receive_some():
                pass

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()

    async def aclose(self) -> None:
        await trio.lowlevel.checkpoint()


async def _keep[T](
    client: AsyncClient, first: Stream[T], later: Stream[T], use: Callable[[T], Awaitable[None]]
) -> None:
    """Hold a bridge up, and raise it again whenever the supervisor comes back."""
    for request in chain([first], repeat(later)):
        try:
            with AsyncClient.beside(client, WhenAbsent.WAIT) as holder:
                async with trio.open_nursery() as nursery:
                    items = await holder.open(request)
                    nursery.start_soon(use, await items.first())
                    await items.next()
                    raise Lost
        except* Lost, Absent:
            print("gossip: the supervisor stopped; waiting for it to start", file=sys.stderr)


async def expose(
    client: AsyncClient, to: http.Url, request: ExposeBridge, announce: Callable[[str], None]
) -> None:
    clients, tickets = trio.Semaphore(server.MAX_CLIENTS), set[str]()

    async def handle(exchange: Exchange) -> None:
        target = {"/": to.target, CARD_PATH: to.folder + CARD_PATH}.get(exchange.target)
        if not target and not to.holds(exchange.target):
            raise HttpError(404, "the bridge serves only what is under the address in its --to")
        await proxy.forward(
            exchange,
            lambda: http.dial(to),
            to.authority,
            target or exchange.target,
            f"http://{_NOWHERE}",
        )

    async def accept(bridge: str, task_status: trio.TaskStatus[None]) -> None:
        async with clients:
            with AsyncClient.beside(client, WhenAbsent.REFUSE) as own:
                tunnel = await TunnelStream.open(own, AcceptTunnel(bridge=bridge))
                task_status.started()
                with suppress(Lost):
                    await server.converse(tunnel, handle)

    async def use(raised: ExposedBridge) -> None:
        if raised["ticket"] not in tickets:
            tickets.add(raised["ticket"])
            announce(raised["ticket"])
        async with trio.open_nursery() as nursery:
            while True:
                try:
                    await nursery.start(accept, raised["bridge"])
                except Refusal:  # the bridge is going down, or its gateway restarting
                    await trio.sleep(1)

    await _keep(client, request, request, use)


async def connect(
    client: AsyncClient,
    port: int,
    token: str,
    request: ConnectBridge,
    announce: Callable[[str], None],
) -> None:
    listener = await server.listen(port)
    url = server.address_of(listener)
    raised: list[ConnectedBridge] = []  # the latest

    @asynccontextmanager
    async def dial() -> AsyncIterator[TunnelStream]:
        with AsyncClient.beside(client, WhenAbsent.REFUSE) as own:
            yield await TunnelStream.open(own, OpenTunnel(**raised[0]))

    async def handle(exchange: Exchange) -> None:
        server.refuse_browsers(exchange)
        prefix = _take_token(exchange, token) if token else ""
        target = exchange.target.removeprefix(prefix)
        target = f"/{target.lstrip('/')}" if prefix else target  # some clients add a second slash
        await proxy.forward(exchange, dial, _NOWHERE, target, url + prefix)

    async def use(latest: ConnectedBridge) -> None:
        is_first = not raised
        raised[:] = [latest]
        if is_first:
            announce(url)
            nursery.start_soon(server.serve, listener, handle)

    async with listener, trio.open_nursery() as nursery:
        await _keep(client, request, replace(request, wait=0), use)


def _take_token(exchange: Exchange, token: str) -> str:
    """Find our token in a request, and keep it from going on. Returns its part of the path."""
    is_bearer = server.is_token(exchange.bearer, token)
    in_header = server.is_token(exchange.header(_TOKEN), token)
    in_path = server.is_token(exchange.target[1:].partition("?")[0].partition("/")[0], token)
    if not (is_bearer or in_header or in_path):
        advice = "use the address with the token that `gossip a2a connect` printed"
        is_card = exchange.target == CARD_PATH
        raise HttpError(401, f"{advice}, and {server.SLASH_ADVICE}" if is_card else advice)
    ours = (_TOKEN, b"authorization") if is_bearer else (_TOKEN,)
    exchange.headers = [(name, value) for name, value in exchange.headers if name not in ours]
    return f"/{token}" if in_path else ""

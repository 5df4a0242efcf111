"""The two ends of a bridge. Each request crosses on a QUIC stream of its own."""

import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import trio

from gossip.cli import launcher
from gossip.cli.a2a import http, proxy, server
from gossip.cli.a2a.control import Circuit, Control
from gossip.cli.a2a.server import Exchange, HttpError
from gossip.cli.client import Absent, Lost
from gossip.protocol.a2a_rpc import CARD_PATH
from gossip.protocol.document import Json
from gossip.protocol.errors import Refusal

_NOWHERE = "bridge.invalid"  # stands for the agent's address between the two ends
_TOKEN = b"gossip-token"


class Tunnel(trio.abc.HalfCloseableStream):
    """A QUIC stream, by way of the supervisor."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, self._ended = circuit, False

    @classmethod
    async def open(cls, circuit: Circuit, op: str, **args: str) -> Tunnel:
        await circuit.request(op, upload=True, **args)
        if not await circuit.next():
            await circuit.answer()
        return cls(circuit)

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        if self._ended:
            raise trio.BrokenResourceError("the other end of the bridge is gone")
        await self._circuit.send(bytes(data))

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        data = b"" if self._ended else await self._circuit.receive()
        self._ended = not data
        return data

    async def send_eof(self) -> None:
        """Returns once the supervisor has all that was sent, so that closing loses none of it."""
        with trio.move_on_after(http.STALL):
            await self._circuit.send(b"")
            while await self.receive_some():
                pass

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()

    async def aclose(self) -> None:
        await trio.lowlevel.checkpoint()


async def _keep(
    control: Control, op: str, args: Json, use: Callable[[Json], Awaitable[None]], **later: object
) -> None:
    """Hold a bridge up, and raise it again whenever the supervisor comes back."""
    start = True
    while True:
        try:
            async with control.circuit(start) as circuit, trio.open_nursery() as nursery:
                await circuit.request(op, **args)
                nursery.start_soon(use, await circuit.next() or await circuit.answer())
                await circuit.next()
                raise Lost
        except* Lost, Absent:
            print("gossip: the supervisor stopped; waiting for it to start", file=sys.stderr)
        start, args = False, args | later
        await trio.to_thread.run_sync(launcher.await_start, control.home, abandon_on_cancel=True)


async def expose(
    control: Control, to: http.Url, args: Json, announce: Callable[[str], None]
) -> None:
    clients, tickets = trio.Semaphore(server.MAX_CLIENTS), set[str]()

    async def handle(exchange: Exchange) -> None:
        target = {"/": to.target, CARD_PATH: to.folder + CARD_PATH}.get(exchange.target)
        await proxy.forward(
            exchange,
            lambda: http.dial(to),
            to.authority,
            target or exchange.target,
            f"http://{_NOWHERE}",
        )

    async def accept(bridge: str, task_status: trio.TaskStatus[None]) -> None:
        async with clients, control.circuit(start=False) as circuit:
            tunnel = await Tunnel.open(circuit, "bridge.accept", bridge=bridge)
            task_status.started()
            with suppress(Lost):
                await server.converse(tunnel, handle)

    async def use(raised: Json) -> None:
        if raised["ticket"] not in tickets:
            tickets.add(raised["ticket"])
            announce(raised["ticket"])
        async with trio.open_nursery() as nursery:
            while True:
                try:
                    await nursery.start(accept, raised["bridge"])
                except Refusal:  # the bridge is going down, or its gateway restarting
                    await trio.sleep(1)

    await _keep(control, "bridge.expose", args | {"seed": os.urandom(16).hex()}, use)


async def connect(
    control: Control, port: int, token: str, args: Json, announce: Callable[[str], None]
) -> None:
    listener = await server.listen(port)
    url, raised = server.address_of(listener), dict[str, str]()

    @asynccontextmanager
    async def dial() -> AsyncIterator[Tunnel]:
        async with control.circuit(start=False) as circuit:
            yield await Tunnel.open(circuit, "bridge.open", **raised)

    async def handle(exchange: Exchange) -> None:
        server.refuse_browsers(exchange)
        prefix = _take_token(exchange, token) if token else ""
        target = exchange.target.removeprefix(prefix)
        target = target if target.startswith("/") or not prefix else f"/{target}"
        await proxy.forward(exchange, dial, _NOWHERE, target, url + prefix)

    async def use(latest: Json) -> None:
        is_first = not raised
        raised.update(latest)
        if is_first:
            announce(url)
            nursery.start_soon(server.serve, listener, handle)

    async with listener, trio.open_nursery() as nursery:
        await _keep(control, "bridge.connect", args, use, wait=0)


def _take_token(exchange: Exchange, token: str) -> str:
    """Find our token in a request, and keep it from going on. Returns its part of the path."""
    is_bearer = server.is_token(exchange.bearer, token)
    in_header = server.is_token(exchange.header(_TOKEN), token)
    in_path = server.is_token(exchange.target[1:].partition("?")[0].partition("/")[0], token)
    if not (is_bearer or in_header or in_path):
        raise HttpError(401, "use the address with the token that `gossip a2a connect` printed")
    ours = (_TOKEN, b"authorization") if is_bearer else (_TOKEN,)
    exchange.headers = [(name, value) for name, value in exchange.headers if name not in ours]
    return f"/{token}" if in_path else ""

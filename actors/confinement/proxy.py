"""A confined program's only way to the network: an HTTP proxy, and forwarded loopback ports.

Both run in gossip's own process, which holds the list of hosts and the user's proxy settings.
"""

import base64
import hmac
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit
lazy from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import h11
import trio

from gossip.actors import tls
from gossip.actors.confinement.hosts import Endpoint, is_this_machine
from gossip.protocol.errors import Refusal

_CONNECTIONS = 200  # at once on one port, each with two descriptors; more wait to be accepted
_REFUSALS_KEPT = 5
_PATIENCE = 30.0  # for a request's head, and for a connection
_OWN_HEADERS = (b"host", b"connection", b"proxy-connection", b"proxy-authorization")
_BROKEN = OSError, trio.BrokenResourceError, trio.ClosedResourceError, trio.TooSlowError

type Headers = list[tuple[bytes, bytes]]


class Proxy:
    def __init__(
        self, allowed: Sequence[Endpoint], environment: Mapping[str, str], password: str = ""
    ) -> None:
        """`password` keeps others out, where the loopback is the machine's own."""
        self._allowed, self._password = allowed, password
        self._proxies = {
            scheme: environment.get(f"{scheme}_proxy") or environment.get(f"{scheme}_proxy".upper())
            for scheme in ("http", "https", "all", "no")
        }
        self.refused: list[Endpoint] = []  # the latest

    def url(self, port: int) -> str:
        return f"http://{f'gossip:{self._password}@' * bool(self._password)}127.0.0.1:{port}"

    async def serve(self, listener: trio.SocketListener) -> None:
        await _accept(listener, self._answer)

    async def _answer(self, client: trio.abc.Stream) -> None:
        wire = h11.Connection(h11.SERVER)
        with trio.fail_after(_PATIENCE):
            request = await _next(wire, client)
        if not isinstance(request, h11.Request):
            return None
        is_tunnel, target = request.method == b"CONNECT", request.target.decode("latin-1")
        try:
            if not self._is_known(request):
                return await _reply(client, 407, "Proxy Authentication Required")
            wanted = self._admit(target)
            via = self._proxy_for(wanted, "https" if is_tunnel else "http")
            with trio.fail_after(_PATIENCE):
                server = await (_dial_proxy(via) if via else self._dial(wanted))
        except Refusal as refusal:
            return await _reply(client, 403, str(refusal))
        except _BROKEN:
            return await _reply(client, 502, "gossip's proxy could not reach that host")
        async with server:
            if not is_tunnel:
                return await _relay_one(wire, _passed_on(request, wanted, via), client, server)
            if via and not await _tunnel(server, wanted, via):
                return await _reply(client, 502, f"the user's proxy refused {wanted}")
            await client.send_all(b"HTTP/1.1 200 Connected\r\n\r\n")
            await server.send_all(wire.trailing_data[0])
            return await _splice(client, server)

    def _is_known(self, request: h11.Request) -> bool:
        given = dict(request.headers).get(b"proxy-authorization", b"")
        expected = _basic("gossip", self._password)
        return not self._password or hmac.compare_digest(given, expected)

    def _admit(self, target: str) -> Endpoint:
        wanted = Endpoint.parse(target)
        if "*" in wanted.host or not any(e.covers(wanted) for e in self._allowed):
            self.refused = [*(e for e in self.refused if e != wanted), wanted][-_REFUSALS_KEPT:]
            raise Refusal(f"gossip's sandbox refused {wanted}; allow it with --net {wanted}")
        return wanted

    def _proxy_for(self, wanted: Endpoint, scheme: str) -> SplitResult | None:
        url, exempt = self._proxies[scheme] or self._proxies["all"], self._proxies["no"] or ""
        if not url or wanted.is_loopback or proxy_bypass_environment(str(wanted), {"no": exempt}):
            return None
        via = urlsplit(url if "://" in url else f"http://{url}")
        if via.scheme not in ("http", "https"):
            raise Refusal(f"gossip's sandbox needs an HTTP proxy, and cannot use {via.scheme}")
        return via

    async def _dial(self, wanted: Endpoint) -> trio.abc.Stream:
        if any(e.host == wanted.host and e.covers(wanted) for e in self._allowed):
            return await trio.open_tcp_stream(wanted.host, wanted.port)
        # Anybody can point a name that a pattern covers at this machine's own servers.
        found = await trio.socket.getaddrinfo(wanted.host, wanted.port)
        addresses = [str(address[0]) for *_, address in found]
        if any(map(is_this_machine, addresses)):
            raise Refusal(f"{wanted} is this machine; allow it with --net {wanted}")
        return await trio.open_tcp_stream(min(addresses, key=lambda a: ":" in a), wanted.port)


async def forward(listener: trio.SocketListener, to: Endpoint) -> None:
    async def connect(client: trio.abc.Stream) -> None:
        async with await trio.open_tcp_stream(to.host, to.port) as server:
            await _splice(client, server)

    await _accept(listener, connect)


async def _accept(
    listener: trio.SocketListener, handle: Callable[[trio.abc.Stream], Awaitable[None]]
) -> None:
    room = trio.Semaphore(_CONNECTIONS)

    async def serve(client: trio.abc.Stream) -> None:
        with suppress(*_BROKEN, h11.ProtocolError, ValueError):
            async with client:
                await handle(client)
        room.release()

    async with listener, trio.open_nursery() as nursery:
        while True:
            await room.acquire()
            try:
                nursery.start_soon(serve, await listener.accept())
            except OSError:  # no descriptor is free until another connection ends
                room.release()
                await trio.sleep(0.1)


async def _next(wire: h11.Connection, stream: trio.abc.Stream) -> object:
    while (event := wire.next_event()) is h11.NEED_DATA:
        wire.receive_data(bytes(await stream.receive_some()))
    return event


async def _reply(client: trio.abc.Stream, status: int, why: str) -> None:
    """The reason is in the status line too, which is all that many clients show of a CONNECT."""
    said = why.encode("ascii", "replace")
    head = b"HTTP/1.1 %d %s\r\nContent-Length: %d\r\n" % (status, said, len(said))
    await client.send_all(head + b"Proxy-Authenticate: Basic\r\nConnection: close\r\n\r\n" + said)


def _basic(user: str, password: str) -> bytes:
    return b"Basic " + base64.b64encode(f"{user}:{password}".encode())


def _headers_for(wanted: Endpoint, via: SplitResult | None) -> Headers:
    headers = [(b"host", str(wanted).removesuffix(":80").encode())]
    if via and via.username:
        login = _basic(unquote(via.username), unquote(via.password or ""))
        headers.append((b"proxy-authorization", login))
    return headers


async def _dial_proxy(via: SplitResult) -> trio.abc.Stream:
    proxy = Endpoint.parse(via.geturl())
    stream = await trio.open_tcp_stream(proxy.host, proxy.port)
    return tls.secure(stream, proxy.host) if via.scheme == "https" else stream


async def _tunnel(server: trio.abc.Stream, wanted: Endpoint, via: SplitResult) -> bool:
    wire, headers = h11.Connection(h11.CLIENT), _headers_for(wanted, via)
    request = h11.Request(method="CONNECT", target=str(wanted), headers=headers)
    await server.send_all(wire.send(request) + wire.send(h11.EndOfMessage()))
    head = b""
    with trio.fail_after(_PATIENCE):  # a byte at a time, since what follows is the tunnel's
        while not head.endswith(b"\r\n\r\n") and (byte := await server.receive_some(1)):
            head += byte
    wire.receive_data(head)
    response = wire.next_event()
    return isinstance(response, h11.Response) and response.status_code == 200


def _passed_on(request: h11.Request, wanted: Endpoint, via: SplitResult | None) -> h11.Request:
    """The target is written afresh, so that the next hop cannot read another host in it."""
    url = urlsplit(request.target.decode("latin-1"))
    path = (url.path or "/") + f"?{url.query}" * bool(url.query)
    headers = [pair for pair in request.headers if pair[0] not in _OWN_HEADERS]
    headers += [*_headers_for(wanted, via), (b"connection", b"close")]
    target = f"http://{wanted}{path}" if via else path
    return h11.Request(method=request.method, target=target.encode("latin-1"), headers=headers)


async def _relay_one(
    wire: h11.Connection, request: h11.Request, client: trio.abc.Stream, server: trio.abc.Stream
) -> None:
    """Only this request passes, since a second one on the connection could name any host."""

    async def send_request() -> None:
        onward = h11.Connection(h11.CLIENT)
        with suppress(*_BROKEN, h11.ProtocolError):
            await server.send_all(onward.send(request))
            while isinstance(event := await _next(wire, client), h11.Data):
                await server.send_all(onward.send(event))
            await server.send_all(onward.send(h11.EndOfMessage()))
            await client.receive_some()
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(send_request)
        await _copy(server, client)
        nursery.cancel_scope.cancel()


async def _splice(client: trio.abc.Stream, server: trio.abc.Stream) -> None:
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_copy, client, server)
        nursery.start_soon(_copy, server, client)


async def _copy(source: trio.abc.Stream, sink: trio.abc.Stream) -> None:
    with suppress(*_BROKEN):
        async for chunk in source:
            await sink.send_all(chunk)
        if isinstance(sink, trio.abc.HalfCloseableStream):
            return await sink.send_eof()
    return await trio.aclose_forcefully(sink)

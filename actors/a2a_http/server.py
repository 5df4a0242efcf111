"""An HTTP server for this machine alone. Each connection has its own task and its own limits."""

import hmac
import json
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus

import h11
import trio

from gossip.actors.a2a_http.http import MAX_BODY, STALL, Broken, Headers, Wire, header
from gossip.actors.a2a_http.open_files import allow_open_files
from gossip.actors.runtime.program import run_until_signal
from gossip.protocol.errors import Refusal, TooLarge, first_leaf
from gossip.protocol.interop.rpc import Code, RpcError

logger = logging.getLogger(__name__)

JSON = (b"content-type", b"application/json")
# It finds a card as a browser follows a link, so it drops whatever follows the last slash.
SLASH_ADVICE = "end the address with a slash, which the JavaScript client needs"
MAX_CLIENTS = 256
_HEAD_TIME = 10.0  # also how long an idle connection is kept
_GRACE = 2.0  # for a client that has only half closed, or is still sending what we refused
_LOCAL_HOSTS = ("127.0.0.1", "localhost", "[::1]")


class HttpError(RpcError):
    def __init__(self, status: int, message: str, code: Code = Code.INVALID_REQUEST) -> None:
        super().__init__(code, message)
        self.status = status


class Exchange:
    """One request and its response."""

    def __init__(self, wire: Wire, request: h11.Request) -> None:
        self._wire, self.method, self.headers = wire, request.method, list(request.headers)
        self.target = request.target.decode("latin-1")
        self.id: object = None  # the JSON-RPC request's, once it is known
        self.was_read = trio.Event()

    def header(self, name: bytes) -> str:
        return header(self.headers, name)

    @property
    def bearer(self) -> str:
        scheme, _, credentials = self.header(b"authorization").partition(" ")
        return credentials.strip() if scheme.lower() == "bearer" else ""

    async def body(self) -> bytes:
        try:
            if int(self.header(b"content-length") or 0) > MAX_BODY:
                raise TooLarge(f"the body is too large: the limit is {MAX_BODY >> 20} MiB")
            if self._wire.state.they_are_waiting_for_100_continue:
                await self._wire.send(h11.InformationalResponse(status_code=100, headers=[]))
            with trio.fail_after(STALL):
                body = await self._wire.body()
        except TooLarge as error:
            raise HttpError(413, str(error)) from None
        except trio.TooSlowError:
            raise HttpError(408, f"the body did not arrive within {STALL:.0f} s") from None
        self.was_read.set()
        return body

    async def reply(self, status: int, headers: Headers, body: bytes = b"") -> None:
        await _reply(self._wire, status, headers, body, self.method == b"HEAD")

    async def begin(self, status: int, headers: Headers) -> None:
        await self._wire.send(_head(status, headers))

    async def write(self, data: bytes) -> None:
        await self._wire.send(h11.Data(data))

    async def event(self, **outcome: object) -> None:
        await self.write(b"data: " + envelope(self.id, **outcome) + b"\n\n")

    async def end(self) -> None:
        await self._wire.send(h11.EndOfMessage())


type Handler = Callable[[Exchange], Awaitable[None]]


def envelope(id: object, **outcome: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": id, **outcome}).encode()


def is_token(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(), token.encode())


def refuse_browsers(exchange: Exchange) -> None:
    """A web page can reach a local port, directly or through a name that it points here."""
    host = exchange.header(b"host").lower()
    if host not in _LOCAL_HOSTS and host.rpartition(":")[0] not in _LOCAL_HOSTS:
        raise HttpError(403, "the Host header must be 127.0.0.1 or localhost")
    if any(name == b"origin" for name, _ in exchange.headers):
        raise HttpError(403, "requests from web pages are refused")


async def listen(port: int) -> trio.SocketListener:
    try:
        [listener] = await trio.open_tcp_listeners(port, host="127.0.0.1")
    except (OSError, OverflowError) as error:
        reason = getattr(error, "strerror", None) or error
        raise Refusal(f"cannot listen on port {port}: {reason}; choose another --port") from None
    return listener


def address_of(listener: trio.SocketListener) -> str:
    return f"http://127.0.0.1:{listener.socket.getsockname()[1]}"


async def serve(listener: trio.SocketListener, handler: Handler) -> None:
    clients = trio.CapacityLimiter(MAX_CLIENTS)

    async def busy(_: Exchange) -> None:
        raise HttpError(503, f"{MAX_CLIENTS} clients are connected; try again", Code.INTERNAL_ERROR)

    async def client(stream: trio.SocketStream) -> None:
        with suppress(OSError):
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        if not clients.available_tokens:
            with trio.move_on_after(_GRACE):
                await converse(stream, busy)
            return
        async with clients:
            await converse(stream, handler)

    await trio.serve_listeners(client, [listener])


def run(main: Callable[[], Awaitable[None]]) -> None:
    """Serve until a signal says to stop. A refusal in any task ends it as that refusal."""

    allow_open_files()  # each client takes two
    run_until_signal(main)


async def converse(stream: trio.abc.HalfCloseableStream, handler: Handler) -> None:
    """Answer one connection's requests in turn."""
    wire = Wire(stream, h11.SERVER)
    with suppress(Broken, trio.BrokenResourceError):
        while await _answer(wire, handler):
            wire.state.start_next_cycle()
        await stream.send_eof()
        with trio.move_on_after(_GRACE):  # closing over unread bytes would reset our response too
            while await stream.receive_some():
                pass


async def _answer(wire: Wire, handler: Handler) -> bool:
    """Says whether the connection can take another request."""
    exchange = None
    try:
        if not (request := await _next_request(wire)):
            return False
        exchange = Exchange(wire, request)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_watch, wire, exchange, nursery.cancel_scope)
            await handler(exchange)
            nursery.cancel_scope.cancel()
    except Exception as group:
        error = _as_http(first_leaf(group))
        if wire.state.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            body = envelope(exchange and exchange.id, error=error.as_json())
            headers = [JSON, (b"connection", b"close")]
            headers += [(b"www-authenticate", b"Bearer")] if error.status == 401 else []
            await _reply(
                wire, error.status, headers, body, bool(exchange and exchange.method == b"HEAD")
            )
        return False
    return wire.state.our_state is h11.DONE and wire.state.their_state is h11.DONE


async def _next_request(wire: Wire) -> h11.Request | None:
    with trio.move_on_after(_HEAD_TIME):
        event = await wire.receive()
        return event if isinstance(event, h11.Request) else None
    if wire.state.trailing_data[0]:
        raise HttpError(408, f"the headers did not arrive within {_HEAD_TIME:.0f} s")
    return None


async def _watch(wire: Wire, exchange: Exchange, work: trio.CancelScope) -> None:
    """End the work for a client that has gone."""
    await exchange.was_read.wait()
    with suppress(trio.BrokenResourceError):
        if early := await wire.stream.receive_some():
            wire.state.receive_data(bytes(early))
            return
    await trio.sleep(_GRACE)
    work.cancel()


def _as_http(error: BaseException) -> HttpError:
    if isinstance(error, HttpError):
        return error
    if isinstance(error, RpcError):
        return HttpError(200, str(error), error.rpc_code)
    if isinstance(error, Broken):
        return HttpError(400, str(error))
    if not isinstance(error, Refusal):
        logger.error("gossip: a request failed: %r", error)
    return HttpError(500, str(error), Code.INTERNAL_ERROR)


def _head(status: int, headers: Headers) -> h11.Response:
    reason = next((known.phrase for known in HTTPStatus if known == status), "")
    return h11.Response(status_code=status, headers=headers, reason=reason)


async def _reply(wire: Wire, status: int, headers: Headers, body: bytes, is_head: bool) -> None:
    length = [] if status == 304 else [(b"content-length", b"%d" % len(body))]
    data = [] if is_head else [h11.Data(body)]
    await wire.send(_head(status, headers + length), *data, h11.EndOfMessage())

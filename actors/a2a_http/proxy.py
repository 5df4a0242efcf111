"""Passing one HTTP request on, and its response back as it comes. Both ends of a bridge do this."""

import json
import math
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

import trio

from gossip.actors.a2a_http import http
from gossip.actors.a2a_http.server import Exchange, HttpError
from gossip.protocol.errors import Refusal
from gossip.protocol.interop.bridge import readdressed
from gossip.protocol.interop.rpc import PUSH_METHODS, Code, RpcError

# These belong to one hop. Without `accept-encoding`, a card comes in a form that can be rewritten.
_OWN = (
    b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"trailer",
    b"transfer-encoding", b"upgrade", b"expect", b"host", b"accept-encoding", b"content-length",
)  # fmt: skip
_CARD_PATHS = ("/agent-card.json", "/agent.json", "/extendedAgentCard")
_CARD_METHODS = ("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard")
_QUICK_METHODS = ("GetTask", "ListTasks", "CancelTask", *PUSH_METHODS)  # no work to wait for

type Dial = Callable[[], AbstractAsyncContextManager[trio.abc.Stream]]


async def forward(exchange: Exchange, dial: Dial, host: str, target: str, base: str) -> None:
    """`base` is the address by which the client knows us, for cards and redirects."""
    if exchange.method == b"CONNECT" or not target.startswith("/"):
        raise HttpError(400, "a bridge leads to one agent, and is no proxy")
    body = await exchange.body()
    headers = [(b"host", host.encode()), *_passed(exchange.headers)]
    method, path = _peek(exchange, body), target.partition("?")[0]
    is_read = exchange.method == b"GET"
    wants_card = method in _CARD_METHODS or (is_read and path.endswith(_CARD_PATHS))
    patience = http.STALL if wants_card or method in _QUICK_METHODS else math.inf
    try:
        async with dial() as stream:
            with trio.fail_after(patience):
                response, wire = await http.request(stream, exchange.method, target, headers, body)
            passed = [_relocated(pair, host, base) for pair in _passed(list(response.headers))]
            if wants_card and response.status_code == 200:
                await exchange.reply(200, passed, _rewritten(await wire.body(), base))
                return
            length = [pair for pair in response.headers if pair[0] == b"content-length"]
            await exchange.begin(response.status_code, passed + length)
            is_sse = "event-stream" in http.header(passed, b"content-type")
            await _relay(exchange, wire, is_sse and not length)
    except trio.TooSlowError:
        late = f"the agent did not answer within {patience:.0f} s"
        raise HttpError(504, late, Code.INTERNAL_ERROR) from None
    except Refusal as refusal:
        raise HttpError(502, str(refusal), Code.INTERNAL_ERROR) from None


async def _relay(exchange: Exchange, wire: http.Wire, is_sse: bool) -> None:
    """A stream that breaks between two events ends with an error. Any other body just breaks."""
    tail = b"\n\n"
    while True:
        try:
            if not (chunk := await wire.chunk()):
                break
        except Refusal:
            if not is_sse or not tail.endswith((b"\n\n", b"\r\n\r\n")):
                raise
            error = RpcError(Code.INTERNAL_ERROR, "the agent or the bridge went away").as_json()
            await exchange.event(error=error)
            break
        await exchange.write(chunk)
        tail = tail[-4:] + chunk[-4:]
    await exchange.end()


def _passed(headers: http.Headers) -> http.Headers:
    return [(name, value) for name, value in headers if name not in _OWN]


def _peek(exchange: Exchange, body: bytes) -> object:
    """The JSON-RPC method, if this is such a request. Its id is noted for errors of ours."""
    with suppress(ValueError, RecursionError):
        if isinstance(request := json.loads(body), dict):
            exchange.id = request.get("id") if type(request.get("id")) in (str, int) else None
            return request.get("method")
    return None


def _relocated(header: tuple[bytes, bytes], host: str, base: str) -> tuple[bytes, bytes]:
    name, value = header
    for start in (f"http://{host}/", f"https://{host}/", "/") if name == b"location" else ():
        if value.startswith(start.encode()) and not value.startswith(b"//"):
            return name, base.encode() + value[len(start) - 1 :]
    return header


def _rewritten(body: bytes, base: str) -> bytes:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(body), dict):
            if isinstance(found.get("result"), dict):
                return json.dumps(found | {"result": readdressed(found["result"], base)}).encode()
            return json.dumps(readdressed(found, base)).encode()
    return body

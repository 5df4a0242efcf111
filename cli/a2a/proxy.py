"""Passing one HTTP request on, and its response back as it comes. Both ends of a bridge do this."""

import json
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

import trio

from gossip.cli.a2a import http
from gossip.cli.a2a.server import Exchange, HttpError
from gossip.protocol.a2a_rpc import Code
from gossip.protocol.bridge import readdressed
from gossip.protocol.errors import Refusal

# These belong to one hop. Without `accept-encoding`, a card comes in a form that can be rewritten.
_OWN = (
    b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"trailer",
    b"transfer-encoding", b"upgrade", b"expect", b"host", b"accept-encoding", b"content-length",
)  # fmt: skip
_CARD_PATHS = ("/agent-card.json", "/agent.json", "/extendedAgentCard")
_CARD_METHODS = ("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard")

Dial = Callable[[], AbstractAsyncContextManager[trio.abc.Stream]]


async def forward(exchange: Exchange, dial: Dial, host: str, target: str, base: str) -> None:
    """`base` is the address by which the client knows us, for cards and redirects."""
    if exchange.method == b"CONNECT" or not target.startswith("/"):
        raise HttpError(400, "a bridge leads to one agent, and is no proxy")
    body = await exchange.body()
    headers = [(b"host", host.encode()), *_passed(exchange.headers)]
    wants_card = _peek(exchange, body) in _CARD_METHODS
    wants_card |= exchange.method == b"GET" and target.partition("?")[0].endswith(_CARD_PATHS)
    try:
        async with dial() as stream:
            response, wire = await http.request(stream, exchange.method, target, headers, body)
            passed = [_relocated(pair, host, base) for pair in _passed(list(response.headers))]
            if wants_card and response.status_code == 200:
                await exchange.reply(200, passed, _rewritten(await wire.body(), base))
                return
            length = [pair for pair in response.headers if pair[0] == b"content-length"]
            await exchange.begin(response.status_code, passed + length)
            while chunk := await wire.chunk():
                await exchange.write(chunk)
            await exchange.end()
    except Refusal as refusal:
        raise HttpError(502, str(refusal), Code.INTERNAL_ERROR) from None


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

"""The JSON-RPC binding: the root is the gossip, and `/peers/NAME/` is each member."""

import json
import re
from email.utils import formatdate
from typing import Any
from urllib.parse import parse_qs, quote, unquote

import trio
from attrs import evolve

from gossip.actors.a2a_http import server
from gossip.actors.a2a_http.push import Pusher
from gossip.actors.a2a_http.server import JSON, Exchange, HttpError, envelope
from gossip.actors.client.asynchronous import AsyncClient, Items
from gossip.protocol import codec
from gossip.protocol.cipher import digest
from gossip.protocol.control.answers.a2a import A2aItem
from gossip.protocol.control.operations.a2a import CallA2a
from gossip.protocol.control.operations.blobs import AwaitBlob, GetBlob
from gossip.protocol.control.operations.inbox import ConfirmRead
from gossip.protocol.control.operations.tasks import ShowTask
from gossip.protocol.errors import Lost, Refusal
from gossip.protocol.interop import card, rpc
from gossip.protocol.interop.rpc import CARD_PATH, Code, PushConfig, PushQuery, RpcError, Send, read
from gossip.protocol.shared.document import Json

_ROUTE = re.compile(rf"(?:/peers/([^/]+))?({re.escape(CARD_PATH)}|/?)")
_FILES = "/files/"
_TYPES = ("application/json", "application/a2a+json")
_SSE = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store")]
_KEEPALIVE = 3.0  # httpx, under the official client, gives up after 5 s of silence
_FILE_WAIT = 30.0
_MAX_STAMPS = 4096


class Endpoint:
    def __init__(
        self, client: AsyncClient, url: str, token: str, nursery: trio.Nursery, push_to: list[str]
    ) -> None:
        self._client, self._url, self._token = client, url, token
        self._pusher = Pusher(client, nursery, push_to, url + _FILES)
        self._first_seen: dict[bytes, bytes] = {}  # for each card's ETag, its Last-Modified

    async def handle(self, exchange: Exchange) -> None:
        server.refuse_browsers(exchange)
        path, _, query = exchange.target.partition("?")
        route, is_read = _ROUTE.fullmatch(path), exchange.method in (b"GET", b"HEAD")
        peer = unquote(route[1]) if route and route[1] else None
        wants_card = bool(route and route[2] == CARD_PATH)
        if path == f"/peers{CARD_PATH}":
            raise HttpError(404, f"the member's name was lost: {server.SLASH_ADVICE}")
        is_trusted = server.is_token(exchange.bearer, self._token)
        if not is_trusted and (exchange.bearer or not (wants_card and is_read)):
            raise HttpError(
                401, "send the token that `gossip a2a serve` printed, as a Bearer token"
            )
        body = await exchange.body()
        if wants_card and is_read:
            await self._give_card(exchange, peer, is_trusted)
        elif path.startswith(_FILES) and exchange.method == b"GET":
            await self._give_file(exchange, unquote(path.removeprefix(_FILES)))
        elif not route:
            raise HttpError(404, "the agents are at / and /peers/NAME/")
        elif exchange.method != b"POST" or wants_card:
            raise HttpError(405, f"POST JSON-RPC to an agent, or GET its {CARD_PATH}")
        else:
            await self._call(exchange, peer, *_request(exchange, body, query))

    async def _call(self, exchange: Exchange, peer: str | None, method: str, params: Json) -> None:
        if method in rpc.PUSH_METHODS:
            result = await self._configure_push(peer, method, params)
        elif method == "GetExtendedAgentCard":
            result = await self._card(peer)
        else:
            with self._client.another() as client:
                await self._forward(exchange, client, peer, method, params)
            return
        await exchange.reply(200, [JSON], envelope(exchange.id, result=result))

    async def _forward(
        self, exchange: Exchange, client: AsyncClient, peer: str | None, method: str, params: Json
    ) -> None:
        hook, params = self._without_hook(method, params)
        frame, items = await self._ask(client, peer, method, params)
        is_stream = method in rpc.STREAMING and "error" not in frame
        if is_stream:  # at once, since the first event may be an outside agent's whole answer
            await exchange.begin(200, _SSE)
        if "revision" in frame:
            if hook:
                self._pusher.add(evolve(hook, task_id=frame["task"]), frame["revision"])
            frame = frame if is_stream else await items.first()
        if is_stream:
            last = await _stream(exchange, items, frame)
        else:
            await exchange.reply(200, [JSON], envelope(exchange.id, **frame))
            last = await items.next()
        if last and last["loan"]:
            await items.next()
            await client.call(ConfirmRead(loan=last["loan"]))

    async def _ask(
        self, client: AsyncClient, peer: str | None, method: str, params: Json
    ) -> tuple[A2aItem, Items[A2aItem]]:
        """Start a call. Returns its first item, and the rest."""
        try:
            files = self._url + _FILES
            items = await client.open(CallA2a(peer=peer, method=method, params=params, files=files))
        except Refusal as refusal:
            raise RpcError(Code.INVALID_PARAMS, str(refusal)) from None
        try:
            return await items.first(), items
        except Lost:
            raise
        except Refusal as refusal:  # the name means nobody, or several
            raise HttpError(404, str(refusal)) from None

    async def _result(self, peer: str | None, method: str, params: Json) -> Json:
        with self._client.another() as client:
            frame, _ = await self._ask(client, peer, method, params)
        if error := frame.get("error"):
            raise RpcError(Code(error["code"]), error["message"])
        result: Json = frame["result"]
        return result

    def _without_hook(self, method: str, params: Json) -> tuple[PushConfig | None, Json]:
        """Webhooks are called from this process, so the supervisor never sees one."""
        if not method.startswith("Send") or not params.get("configuration"):
            return None, params
        chosen = read(Send, params).configuration
        if hook := chosen.task_push_notification_config:
            self._pusher.check(hook)
        rest = codec.plain(evolve(chosen, task_push_notification_config=None))
        return hook, params | {"configuration": rest}

    async def _configure_push(self, peer: str | None, method: str, params: Json) -> Json:
        query, pusher = read(PushQuery, params), self._pusher
        await self._result(peer, "GetTask", {"id": query.task_id, "historyLength": 0})
        if method.startswith("Create"):
            with self._client.another() as client:
                revision = (await client.call(ShowTask(id=query.task_id)))["revision"]
            pusher.check(config := read(PushConfig, params))
            return pusher.add(config, revision)
        if method.startswith("Get"):
            return pusher.get(query)
        return pusher.page(query) if method.startswith("List") else pusher.delete(query)

    def _address(self, peer: str | None) -> str:
        return f"{self._url}/peers/{quote(peer, safe='')}/" if peer else f"{self._url}/"

    async def _card(self, peer: str | None) -> Json:
        return card.served(
            await self._result(peer, "GetExtendedAgentCard", {}), self._address(peer)
        )

    async def _give_card(self, exchange: Exchange, peer: str | None, is_trusted: bool) -> None:
        """Without the token, a card says how to log in and nothing about who is here."""
        if is_trusted:
            found = await self._card(peer)
        else:
            blank = (
                card.card(peer, f"gossip:{quote(peer)}", {}) if peer else card.of_gossip("gossip")
            )
            found = card.served(blank, self._address(peer))
        body = json.dumps(found).encode()
        tag = b'"%s"' % digest(body, 16).hex().encode()
        if len(self._first_seen) > _MAX_STAMPS:
            self._first_seen.clear()
        stamp = self._first_seen.setdefault(tag, formatdate(usegmt=True).encode())
        headers = [(b"etag", tag), (b"last-modified", stamp), (b"vary", b"Authorization")]
        headers.append((b"cache-control", b"private, max-age=30"))
        if tag.decode() in exchange.header(b"if-none-match"):
            await exchange.reply(304, headers)
        else:
            await exchange.reply(200, [JSON, *headers], body)

    async def _give_file(self, exchange: Exchange, blob: str) -> None:
        with self._client.another() as client:
            try:
                state = await client.call(AwaitBlob(blob=blob, seconds=_FILE_WAIT))
            except Refusal as refusal:
                raise HttpError(404, str(refusal)) from None
            if not state["here"]:
                raise HttpError(504, "the file has not reached this machine yet; try again")
            chunks = await client.open(GetBlob(blob=blob))
            await exchange.begin(200, [(b"content-type", b"application/octet-stream")])
            while chunk := await chunks.next():
                await exchange.write(chunk)
            await exchange.end()


async def _stream(
    exchange: Exchange, items: Items[A2aItem], frame: A2aItem | None
) -> A2aItem | None:
    """Returns the frame that follows the events."""
    try:
        while frame and "loan" not in frame:
            if "revision" not in frame:
                await exchange.event(**frame)
            frame = await _next_frame(exchange, items)
    except Lost:
        error = RpcError(
            Code.INTERNAL_ERROR, "the supervisor stopped; subscribe to the task again"
        ).as_json()
        await exchange.event(error=error)
        frame = None
    await exchange.end()
    return frame


async def _next_frame(exchange: Exchange, items: Items[A2aItem]) -> A2aItem | None:
    while True:
        with trio.move_on_after(_KEEPALIVE):
            return await items.next()
        await exchange.write(b":\n\n")


def _not_json(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON value")


def _request(exchange: Exchange, body: bytes, query: str) -> tuple[str, Json]:
    if exchange.header(b"content-type").partition(";")[0].strip().lower() not in _TYPES:
        raise RpcError(Code.CONTENT_TYPE_NOT_SUPPORTED, "send Content-Type: application/json")
    try:
        request: Any = json.loads(body, parse_constant=_not_json)
    except (ValueError, RecursionError) as error:
        raise RpcError(Code.PARSE_ERROR, f"the body is not JSON: {error}") from None
    if not isinstance(request, dict) or type(request.get("id")) not in (str, int, type(None)):
        raise RpcError(Code.INVALID_REQUEST, "send one object, whose id is text or an integer")
    exchange.id, method, params = request.get("id"), request.get("method"), request.get("params")
    if request.get("jsonrpc") != "2.0" or not isinstance(method, str):
        raise RpcError(Code.INVALID_REQUEST, 'a request needs "jsonrpc": "2.0" and a method')
    version = exchange.header(b"a2a-version") or parse_qs(query).get("A2A-Version", [""])[0]
    # No version means 0.3, whose methods have a slash. Ours are let through, for curl's sake.
    version = version or ("0.3" if "/" in method else card.A2A_VERSION)
    if ".".join(version.split(".")[:2]) != card.A2A_VERSION:
        raise RpcError(Code.VERSION_NOT_SUPPORTED, f"this agent speaks A2A {card.A2A_VERSION}")
    if not isinstance(params, dict | None):
        raise RpcError(Code.INVALID_PARAMS, "params must be an object")
    return method, params or {}


async def serve(
    client: AsyncClient, listener: trio.SocketListener, token: str, push_to: list[str]
) -> None:
    async with trio.open_nursery() as nursery:
        endpoint = Endpoint(client, server.address_of(listener), token, nursery, push_to)
        await server.serve(listener, endpoint.handle)

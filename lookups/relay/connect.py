"""Opening a WebSocket to a relay, directly or through the proxy in HTTPS_PROXY."""

import base64
import os
import ssl
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import h11
import trio
from trio_websocket import ConnectionRejected, wrap_client_stream

from gossip.actors import tls
from gossip.lookups.relay.wire import OPTIONS, Wire
from gossip.protocol.addresses import show_address
from gossip.protocol.errors import Refusal, first_leaf
from gossip.protocol.mesh.relay_urls import is_local

_PORTS = frozendict({"ws": 80, "http": 80, "wss": 443, "https": 443})


@asynccontextmanager
async def open_wire(url: str) -> AsyncIterator[Wire]:
    """A greeted connection. It fails with what `wire.BROKEN` lists, or a refusal."""
    relay, proxy = urlsplit(url), _proxy_for(url)
    raw = await trio.open_tcp_stream(*_address(proxy or relay))
    async with raw, trio.open_nursery() as nursery:
        stream = _secure(raw, proxy or relay)
        if proxy:
            await _connect_through(stream, proxy, relay)
            stream = _secure(stream, relay)
        if isinstance(stream, trio.SSLStream):
            await stream.do_handshake()
        # The library waits for ever for a handshake that has been cut short.
        watched: Any = _Watched(stream)
        wire = Wire(
            await wrap_client_stream(nursery, watched, relay.netloc, relay.path or "/", **OPTIONS)
        )
        watched.upgraded = True
        await wire.greet()
        nursery.start_soon(wire.write)
        yield wire
        nursery.cancel_scope.cancel()


def explain(error: BaseException) -> str:
    """Why a connection failed, in a few words."""
    error = first_leaf(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return tls.distrust(error)
    if isinstance(error, ssl.SSLError):
        return "TLS failed; if it has no certificate, write ws:// in place of wss://"
    if isinstance(error, ConnectionRejected):
        return f"it answered HTTP {error.status_code}, not as a relay"
    if isinstance(error, Refusal):
        return str(error)[:200]
    if isinstance(error, trio.TooSlowError):
        return "it does not answer"
    if error.__cause__:
        return explain(error.__cause__)
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno).lower()
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return "it closed the connection"


class _Watched:
    """A stream whose end is an error until it has become a WebSocket."""

    def __init__(self, stream: trio.abc.Stream) -> None:
        self._stream, self.upgraded = stream, False
        self.send_all, self.aclose = stream.send_all, stream.aclose
        self._unread = 64 << 10  # bounds the body of a rejection

    async def receive_some(self, max_bytes: int | None = None) -> bytes | bytearray:
        data = await self._stream.receive_some(max_bytes)
        self._unread -= len(data)
        if not self.upgraded and (not data or self._unread < 0):
            raise ConnectionError
        return data


def _address(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or _PORTS[url.scheme]


def _secure(stream: trio.abc.Stream, url: SplitResult) -> trio.abc.Stream:
    if url.scheme in ("ws", "http"):
        return stream
    return tls.secure(stream, url.hostname or "")


def _proxy_for(url: str) -> SplitResult | None:
    given = urllib.request.getproxies().get("https", "").strip()
    if not given or is_local(url) or urllib.request.proxy_bypass(urlsplit(url).netloc):
        return None
    try:
        proxy = urlsplit(given if "://" in given else f"http://{given}")
        if proxy.scheme in ("http", "https") and _address(proxy)[0]:
            return proxy
    except ValueError:
        pass
    raise Refusal("HTTPS_PROXY must be http://HOST:PORT or https://HOST:PORT")


async def _connect_through(stream: trio.abc.Stream, proxy: SplitResult, relay: SplitResult) -> None:
    http, target = h11.Connection(h11.CLIENT), show_address(_address(relay))
    headers = [("Host", target)]
    if proxy.username:
        pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}".encode()
        headers.append(("Proxy-Authorization", f"Basic {base64.b64encode(pair).decode()}"))
    await stream.send_all(http.send(h11.Request(method="CONNECT", target=target, headers=headers)))
    while not isinstance(response := http.next_event(), h11.Response):
        if response is h11.NEED_DATA:
            http.receive_data(bytes(await stream.receive_some()))
    if response.status_code // 100 != 2:
        raise Refusal(f"the proxy in HTTPS_PROXY answered HTTP {response.status_code}")

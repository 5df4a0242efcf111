"""HTTP/1.1 on a Trio stream, through h11: what a client and a server share, and the client."""

import re
import ssl
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from urllib.parse import unquote, urlsplit

import h11
import trio
from attrs import frozen

from gossip.actors import tls
from gossip.protocol.errors import Refusal, TooLarge

type Headers = list[tuple[bytes, bytes]]

MAX_BODY = 12 << 20  # with its envelope, this fits a frame of the control socket
STALL = 30.0  # how long the other side may take no bytes
_CONNECT_TIME = 10.0
_PIECE = 256 << 10


class Broken(Refusal):
    """The other side is gone, has stalled, or does not speak HTTP."""


class Wire:
    def __init__(self, stream: trio.abc.Stream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream, self.state = stream, h11.Connection(role, max_incomplete_event_size=64 << 10)

    async def receive(self) -> h11.Event | type[h11.PAUSED]:
        try:
            while (event := self.state.next_event()) is h11.NEED_DATA:
                self.state.receive_data(bytes(await self.stream.receive_some(_PIECE)))
        except (trio.BrokenResourceError, h11.RemoteProtocolError) as error:
            raise Broken(f"the connection broke: {error}"[:200]) from None
        return event  # type: ignore[return-value]

    async def send(self, *events: h11.Event) -> None:
        data = memoryview(b"".join([self.state.send(event) or b"" for event in events]))
        try:
            for at in range(0, len(data), _PIECE):
                with trio.fail_after(STALL):
                    await self.stream.send_all(data[at : at + _PIECE])
        except (trio.BrokenResourceError, trio.TooSlowError) as error:
            raise Broken(f"the connection broke: {error}"[:200]) from None

    async def chunk(self) -> bytes:
        """The next piece of the body, or nothing at its end."""
        event = await self.receive()
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    async def body(self, limit: int = MAX_BODY) -> bytes:
        body = bytearray()
        while chunk := await self.chunk():
            body += chunk
            if len(body) > limit:
                raise TooLarge(f"the body is too large: the limit is {limit >> 20} MiB")
        return bytes(body)


def header(headers: Iterable[tuple[bytes, bytes]], name: bytes) -> str:
    return ", ".join(value.decode("latin-1") for key, value in headers if key == name)


@frozen
class Url:
    secure: bool
    host: str
    port: int
    authority: str
    target: str

    @classmethod
    def parse(cls, text: str) -> Url:
        try:
            url = urlsplit(text.strip())
            port = url.port or {"http": 80, "https": 443}[url.scheme]
            plain = text.isascii() and text.strip().isprintable() and " " not in text.strip()
            if not (plain and url.hostname) or url.username or url.scheme not in ("http", "https"):
                raise ValueError
        except ValueError, KeyError:
            raise Refusal(f"{text[:100]!r} is not an address: write http://HOST:PORT/") from None
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        return cls(url.scheme == "https", url.hostname, port, url.netloc, target)

    @property
    def origin(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self.authority}"

    @property
    def folder(self) -> str:
        return self.target.partition("?")[0].rstrip("/")

    def holds(self, target: str) -> bool:
        """Whether a request stays under this address, however the server reads its path."""
        path = spelt = target.partition("?")[0]
        while (plainer := unquote(spelt)) != spelt:
            spelt = plainer
        climbs = re.search(r"[/\\]\.\.(?![\w.])", spelt)
        return not self.folder or (f"{path}/".startswith(f"{self.folder}/") and not climbs)


@asynccontextmanager
async def dial(url: Url) -> AsyncIterator[trio.abc.Stream]:
    try:
        with trio.fail_after(_CONNECT_TIME):
            socket = await trio.open_tcp_stream(url.host, url.port)
    except OSError, UnicodeError, trio.TooSlowError:
        raise Broken(f"nothing answers at {url.origin}; is the agent running?") from None
    async with socket:
        yield await _secured(socket, url) if url.secure else socket


async def _secured(socket: trio.SocketStream, url: Url) -> trio.abc.Stream:
    stream = tls.secure(socket, url.host)
    try:
        with trio.fail_after(_CONNECT_TIME):
            await stream.do_handshake()
    except (trio.BrokenResourceError, trio.TooSlowError) as error:
        why = "TLS failed; if it has no certificate, write http://"
        if isinstance(cause := error.__cause__, ssl.SSLCertVerificationError):
            why = tls.distrust(cause)
        raise Broken(f"{url.origin}: {why}") from None
    return stream


async def request(
    stream: trio.abc.Stream, method: bytes, target: str, headers: Headers, body: bytes = b""
) -> tuple[h11.Response, Wire]:
    """Send one request. The response's body is still to be read from the wire."""
    wire = Wire(stream, h11.CLIENT)
    length = [(b"content-length", b"%d" % len(body))] if body or method != b"GET" else []
    try:
        head = h11.Request(method=method, target=target, headers=[*headers, *length])
    except h11.LocalProtocolError, UnicodeError:
        raise Refusal("a header or token holds characters that HTTP does not allow") from None
    await wire.send(head, h11.Data(body), h11.EndOfMessage())
    while isinstance(response := await wire.receive(), h11.InformationalResponse):
        pass
    if not isinstance(response, h11.Response):
        raise Broken("the connection closed with no response")
    return response, wire


class Events:
    """Server-sent events of JSON, read from a response. Empty ones only keep it alive."""

    def __init__(self, wire: Wire) -> None:
        self._wire, self._lines, self._rest = wire, iter(list[bytes]()), bytearray()
        self._after_cr = False  # a line may end in CR, LF or both, and a chunk between the two

    async def next(self) -> bytes | None:
        data: list[bytes] = []
        size = 0
        while (line := await self._line()) is not None:
            name, _, value = line.removeprefix(BOM_UTF8).partition(b":")
            if name == b"data" and (value := value.removeprefix(b" ")):
                data.append(value)
                size += len(line)
            elif data and not line:
                return b"\n".join(data)
            _check(size)
        return None

    async def _line(self) -> bytes | None:
        while (line := next(self._lines, None)) is None:
            if not (chunk := await self._wire.chunk()):
                return None
            self._rest += chunk.removeprefix(b"\n") if self._after_cr else chunk
            self._after_cr = chunk.endswith(b"\r")
            _check(len(self._rest))
            if b"\n" in chunk or b"\r" in chunk:
                *lines, rest = re.split(rb"\r\n?|\n", bytes(self._rest))
                self._lines, self._rest = iter(lines), bytearray(rest)
        return line


def _check(size: int) -> None:
    if size > MAX_BODY:
        raise TooLarge(f"an event is too large: the limit is {MAX_BODY >> 20} MiB")

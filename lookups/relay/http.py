"""The relay's HTTP side: it answers health checks, and lets WebSockets through."""

import ipaddress
from http import HTTPStatus

import h11
import trio
from attrs import frozen

from gossip.protocol.errors import Malformed

_MAX_HEAD = 16 << 10


class _Rewound(trio.abc.Stream):
    """A stream with what has been read of it put back."""

    def __init__(self, stream: trio.abc.Stream, read: bytes) -> None:
        self._stream, self._read = stream, read

    async def receive_some(self, max_bytes: int | None = None) -> bytes | bytearray:
        data, self._read = self._read, b""
        return data or await self._stream.receive_some(max_bytes)

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await self._stream.send_all(data)

    async def wait_send_all_might_not_block(self) -> None:
        await self._stream.wait_send_all_might_not_block()

    async def aclose(self) -> None:
        await self._stream.aclose()


@frozen
class Upgrade:
    stream: trio.abc.Stream  # from the start of the request
    forwarded_for: str  # what the nearest proxy says; any earlier claim is the client's own


async def answer(stream: trio.abc.Stream) -> Upgrade | None:
    """Read one request, and answer it unless it asks for a WebSocket."""
    http, read = h11.Connection(h11.SERVER, _MAX_HEAD), b""
    while (request := http.next_event()) is h11.NEED_DATA:
        data = bytes(await stream.receive_some(_MAX_HEAD))
        http.receive_data(data)
        read += data
    if not isinstance(request, h11.Request):
        return None
    headers = dict(request.headers)
    if headers.get(b"upgrade", b"").lower() == b"websocket":
        nearest = headers.get(b"x-forwarded-for", b"").rpartition(b",")[2]
        return Upgrade(_Rewound(stream, read), nearest.strip().decode("latin-1"))
    if request.target.partition(b"?")[0].endswith((b"/health", b"/healthz")):
        status, body = HTTPStatus.OK, b"ok\n"
    elif request.target == b"/":
        status, body = HTTPStatus.OK, b"This is a gossip relay. Give its URL to --relay.\n"
    else:
        status, body = HTTPStatus.NOT_FOUND, b"Not found. The health check is /health.\n"
    fields = {"Content-Type": "text/plain", "Content-Length": str(len(body)), "Connection": "close"}
    head = http.send(
        h11.Response(status_code=status, reason=status.phrase, headers=[*fields.items()])
    )
    await stream.send_all(head + (b"" if request.method == b"HEAD" else body))
    return None


def plain_host(host: str) -> str:
    """An IP address, with IPv4 in its own form even if it came through an IPv6 socket."""
    try:
        ip = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        raise Malformed("the proxy must send X-Forwarded-For") from None
    return str(getattr(ip, "ipv4_mapped", None) or ip)


def network_of(host: str) -> str:
    """What quotas count as one address. Anyone with IPv6 has a whole /64."""
    return str(ipaddress.ip_network((host, 64), strict=False)) if ":" in host else host

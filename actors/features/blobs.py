"""Streaming blobs between a client and the store. The supervisor never opens a client's path."""

from contextlib import aclosing

from gossip.actors.calls import Call, Json
from gossip.actors.config import Settings
from gossip.actors.scopes import Feature, Home
from gossip.protocol.a2a import Part
from gossip.protocol.blob import Blob
from gossip.protocol.errors import Refusal


def _check_size(home: Home, size: int, is_body: bool) -> None:
    setting = "max_body_mib" if is_body else "max_file_mib"
    limit = getattr(home.config.of(Settings), setting)
    if size > limit << 20:
        raise Refusal(
            f"the {'body' if is_body else 'file'} is too large: the limit is {limit} MiB "
            f"({setting} in config.toml)" + ("; send it with --attach" if is_body else "")
        )


def _blob(url: str) -> Blob:
    if blob := Blob.of(Part(url=url)):
        return blob
    raise Refusal("that is not a blob's address")


async def put(call: Call, *, size: int = 0, is_body: bool = False) -> Json:
    """`size` is what the client expects to send, if it knows, so that a refusal can be quick."""
    home = call.home
    _check_size(home, size, is_body)
    async with aclosing(call.client.upload()) as chunks:
        blob = await home.blobs.put(chunks, lambda total: _check_size(home, total, is_body))
    return {"blob": blob.url}


async def wait(call: Call, *, blob: str, seconds: float) -> Json:
    """Wait a while for a blob to arrive, and say how far it is."""
    home, wanted = call.home, _blob(blob)

    async def look() -> bool:
        return home.blobs.has(wanted.hash)

    if not await look():
        _check_size(home, wanted.size, is_body=False)
    here = await home.bell.until(look, seconds)
    return {"here": here, "received": home.blobs.received(wanted.hash), "size": wanted.size}


async def get(call: Call, *, blob: str) -> Json:
    wanted, folder = _blob(blob), call.home.blobs
    if not folder.has(wanted.hash):
        raise Refusal("that file is not here; it may have expired")
    for chunk in folder.plaintext(wanted):
        await call.client.send(chunk)
    return {}


FEATURE = Feature(operations={"blob.put": put, "blob.wait": wait, "blob.get": get})

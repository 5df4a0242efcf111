"""Streaming blobs between a client and the store. The supervisor never opens a client's path."""

from contextlib import aclosing

import trio

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import Send, handles, streams
from gossip.actors.scopes.config import Settings
from gossip.actors.scopes.news import BlobsNamed
from gossip.actors.scopes.scopes import Home
from gossip.actors.store import blobs
from gossip.protocol.a2a import Part
from gossip.protocol.control.answers.blobs import BlobProgress, StoredBlob
from gossip.protocol.control.operations.blobs import AwaitBlob, GetBlob, PutBlob
from gossip.protocol.errors import Refusal, TooLarge
from gossip.protocol.logs.blob import Blob


def _check_size(home: Home, size: int, is_body: bool) -> None:
    setting = "max_body_mib" if is_body else "max_file_mib"
    limit = getattr(home.config.of(Settings), setting)
    if size > limit << 20:
        raise TooLarge(
            f"the {'body' if is_body else 'file'} is too large: the limit is {limit} MiB "
            f"({setting} in config.toml)" + ("; send it with --attach" if is_body else "")
        )


def _blob(url: str) -> Blob:
    if blob := Blob.of(Part(url=url)):
        return blob
    raise Refusal("that is not a blob's address")


@handles(PutBlob)
async def put(call: Call, request: PutBlob) -> StoredBlob:
    home = call.home
    _check_size(home, request.size, request.is_body)
    async with aclosing(call.connection.upload()) as chunks:
        blob = await home.blobs.put(chunks, lambda total: _check_size(home, total, request.is_body))
    return {"blob": blob.url}


@handles(AwaitBlob)
async def wait(call: Call, request: AwaitBlob) -> BlobProgress:
    home, wanted = call.home, _blob(request.blob)

    async def look() -> bool:
        return home.blobs.has(wanted.hash)

    if not await trio.to_thread.run_sync(home.blobs.is_sound, wanted.hash):
        _check_size(home, wanted.size, is_body=False)
        if await home.transact(blobs.mark_missing, wanted.hash):
            home.announce(BlobsNamed())
    here = await home.bell.until(look, request.seconds)
    received, problem = home.blobs.received(wanted.hash), home.blobs.problems.get(wanted.hash)
    return {"here": here, "received": received, "size": wanted.size, "problem": problem}


@streams(GetBlob)
async def get(call: Call, request: GetBlob, send: Send[bytes]) -> None:
    wanted, folder = _blob(request.blob), call.home.blobs
    skip = request.offset
    for chunk in await trio.to_thread.run_sync(folder.plaintext, wanted):
        if skip < len(chunk):
            await send(chunk[skip:])
        skip = max(skip - len(chunk), 0)

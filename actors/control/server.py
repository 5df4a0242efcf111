"""The control actor: a Unix socket that only the owner can reach, and an actor for each client."""

import json
import logging
import os
import shutil
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from attrs import field, frozen

from gossip.actors.control import handlers  # noqa: F401 - it teaches the codec to read a caller
from gossip.actors.control.callers import with_token
from gossip.actors.control.calls import Call, ClientConnection
from gossip.actors.runtime.supervisor import Child, Restart
from gossip.actors.scopes.scopes import Home, ScopedActor
from gossip.protocol import codec
from gossip.protocol.control.answers.parts import JsonObject
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.wire import (
    CHUNK,
    LOG,
    MAX_FRAME,
    MAX_SOCKET_PATH,
    SOCKET,
    VERSION,
    is_newer,
)
from gossip.protocol.errors import Internal, Malformed, Refusal
from gossip.protocol.framing import Deframer, Oversized

logger = logging.getLogger(__name__)


@frozen
class _Request:
    op: str
    args: JsonObject = field(factory=dict)
    caller: Caller = field(factory=Caller)
    version: str = VERSION
    upload: bool = False
    download: bool = False
    repeat: bool = False


class ControlServer(ScopedActor[Home, None]):
    name = "control"

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._path = self._bound = home.path / SOCKET
        self._socket = trio.socket.socket(socket.AF_UNIX)
        self._ours: os.stat_result | None = None

    async def start(self) -> None:
        self._path.unlink(missing_ok=True)  # we hold the lock, so it is nobody's
        if len(os.fsencode(self._path)) > MAX_SOCKET_PATH:
            # Not TMPDIR, which sandboxes change and which is long on macOS.
            self._bound = Path(tempfile.mkdtemp(prefix="gossip-", dir="/tmp")) / SOCKET
            self._path.symlink_to(self._bound)
        await self._socket.bind(str(self._bound))
        self._bound.chmod(0o600)
        self._ours = self._path.lstat()
        self._socket.listen(1024)
        self.nursery.start_soon(self._accept)

    def stop(self) -> None:
        with suppress(OSError):  # if the home was deleted, the path may be a successor's
            if self._ours and os.path.samestat(self._ours, self._path.lstat()):
                self._path.unlink()
        self._socket.close()
        if self._bound != self._path:
            shutil.rmtree(self._bound.parent, ignore_errors=True)

    async def _accept(self) -> None:
        listener = trio.SocketListener(self._socket)  # skips macOS's error for a client that left
        while True:
            serve = partial(_serve, self.scope, await listener.accept())
            self.scope.clients.add(Child("client", serve, Restart.TEMPORARY))


async def _serve(home: Home, stream: trio.SocketStream, ready: Callable[[], None]) -> None:
    """Answer a client's requests in order. When it goes away, its wait is cancelled."""
    ready()
    sender, frames = trio.open_memory_channel[bytes](2)
    client = ClientConnection(stream, frames)
    try:
        async with stream, trio.open_nursery() as nursery:
            nursery.start_soon(_read, stream, sender, nursery.cancel_scope)
            with suppress(trio.BrokenResourceError):
                while not client.uploading:  # a refused upload leaves chunks that mean nothing
                    await client.answer(**await _answer(home, client, await frames.receive()))
            nursery.cancel_scope.cancel()
    finally:
        for release in client.on_disconnect.values():
            release()


async def _read(
    stream: trio.SocketStream, sender: trio.MemorySendChannel[bytes], life: trio.CancelScope
) -> None:
    frames = Deframer(MAX_FRAME)
    with suppress(trio.BrokenResourceError, Oversized):
        while data := await stream.receive_some(min(max(frames.missing, 64 << 10), CHUNK)):
            frames.feed(data)
            while (body := frames.pop()) is not None:
                try:
                    sender.send_nowait(body)
                except trio.WouldBlock:
                    await sender.send(body)
    life.cancel()


def parse_request(body: bytes) -> _Request:
    try:
        request = codec.parse(_Request, json.loads(body))
        is_newer(request.version, VERSION)
    except (ValueError, RecursionError) as error:
        raise Malformed(f"the request cannot be read: {error}") from None
    return request


async def _answer(home: Home, client: ClientConnection, body: bytes) -> dict[str, object]:
    try:
        request = parse_request(body)
        client.uploading, client.downloading = request.upload, request.download
        if is_newer(request.version, VERSION) and request.op != "stop":
            return {"error": "the supervisor is older than this command", "outdated": True}
        call = Call(home, client, with_token(request.caller), request.repeat)
        return {"ok": await call.run(request.op, request.args)}
    except Refusal as refusal:
        return {"error": str(refusal), "code": refusal.code}
    except trio.BrokenResourceError:
        raise
    except Exception as error:
        logger.exception("a request failed")
        message = f"internal error ({error!r}); see {home.path / LOG}"
        return {"error": message, "code": Internal.code}

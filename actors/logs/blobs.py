"""The blobs actor: fetches the blobs that entries name, and serves those that are here."""

import logging
import math
from contextlib import suppress

import trio
from attrs import frozen

from gossip.actors.network.link import Heard, Link, LinkDown, LinkUp
from gossip.actors.network.mesh import Mesh, Reach
from gossip.actors.network.quic.handles import Disconnected, Stream
from gossip.actors.scopes.config import Settings
from gossip.actors.scopes.news import BlobsNamed, Needed, PresenceChanged, Relink
from gossip.actors.scopes.scopes import Node, ScopedActor
from gossip.actors.store import blobs
from gossip.actors.store.blobs import NamedBlob
from gossip.actors.store.database import Db
from gossip.protocol.control.wire import CHUNK
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.blob import BlobWanted
from gossip.protocol.logs.exchange import NodeId

logger = logging.getLogger(__name__)

_AT_ONCE = 4  # their stream windows leave half of a connection's to chat
_STALL = 30.0
_RETRY, _LONGEST_RETRY = 0.25, 60.0
_ROUNDS_BEFORE_DIALLING = 3  # for a broadcast's blob, which is on its way to the neighbours too


@frozen
class _Ended:
    hash: str


type _Message = Heard[BlobWanted] | BlobsNamed | LinkUp | LinkDown | PresenceChanged | _Ended


class Blobs(ScopedActor[Node, _Message]):
    name = "blobs"
    hears = (BlobsNamed, LinkUp, LinkDown, PresenceChanged)
    speaks = (BlobWanted,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._folder = node.home.blobs
        self._links: dict[NodeId, Link] = {}
        self._fetching: set[str] = set()
        self._resting: dict[str, float] = {}  # nobody had them; when to ask again
        self._rounds: dict[str, int] = {}

    async def start(self) -> None:
        self.scope.announce(Relink())

    async def handle_batch(self, batch: list[_Message]) -> None:
        for message in batch:
            match message:
                case Heard(_, BlobWanted() as wanted, stream) if stream:
                    self.nursery.start_soon(self._serve, wanted, stream)
                case LinkUp(link):
                    self._links[link.node] = link
                    self._resting.clear()
                case PresenceChanged():
                    self._resting.clear()
                case LinkDown(link) if self._links.get(link.node) is link:
                    del self._links[link.node]
                case _Ended(hash):
                    self._fetching.discard(hash)
                    rounds = self._rounds[hash] = min(self._rounds.get(hash, 0) + 1, 16)
                    rest = min(_RETRY * 2**rounds, _LONGEST_RETRY)
                    self._resting[hash] = trio.current_time() + rest
        await self._fetch_missing()

    def deadline(self) -> float:
        return min(self._resting.values(), default=math.inf)

    async def on_deadline(self) -> None:
        self._resting = {hash: at for hash, at in self._resting.items() if at > trio.current_time()}
        await self._fetch_missing()

    async def _fetch_missing(self) -> None:
        with suppress(Refusal):  # a full disk: the next message tries again
            missing = await self.scope.transact(self._missing)
            self._rounds = {blob.hash: self._rounds.get(blob.hash, 0) for blob in missing}
            for blob in missing:
                idle = blob.hash not in self._fetching and blob.hash not in self._resting
                if idle and self._links and len(self._fetching) < _AT_ONCE:
                    self._fetching.add(blob.hash)
                    dial = blob.recipient or self._rounds[blob.hash] >= _ROUNDS_BEFORE_DIALLING
                    self.nursery.start_soon(self._fetch, blob, bool(dial))

    def _missing(self, db: Db) -> list[NamedBlob]:
        """Small ones first. Those found to be here are marked so."""
        row, settings = self.scope.row, self.scope.home.config.of(Settings)
        named = blobs.missing(db, row)
        here = {blob.hash for blob in named if self._folder.has(blob.hash)}
        blobs.mark_here(db, row, here)
        limit = max(settings.max_file_mib, settings.max_body_mib) << 20
        return [blob for blob in named if blob.hash not in here and blob.size <= limit]

    async def _fetch(self, blob: NamedBlob, dial: bool) -> None:
        """Ask the node that named the blob first, then any other."""
        links = dict(self._links)
        if dial and blob.node != self.scope.id:
            with suppress(Refusal):
                links[blob.node] = await self.scope.address(Mesh).ask(Reach(blob.node))
        for link in sorted(links.values(), key=lambda link: link.node != blob.node):
            try:
                if self._folder.has(blob.hash) or await self._download(blob, link):
                    break
            except Disconnected, trio.TooSlowError:
                continue
            except Refusal as refusal:
                logger.warning("%s", refusal)
                break
        self.mailbox.nudge(_Ended(blob.hash))
        self.scope.bell.ring()

    async def _download(self, blob: NamedBlob, link: Link) -> bool:
        self._folder.make_room(blob.hash, blob.size)
        part = await self._folder.download(blob.hash)
        async with link.open(BlobWanted(blob.hash, part.size)) as stream:
            await stream.send_eof()
            while (left := blob.size - part.size) > 0:
                if not (chunk := await _receive(stream, min(left, CHUNK))):
                    return False
                self.scope.announce(Needed(link.node))
                await part.append(chunk)
        return await part.finish(blob.hash) is not None

    async def _serve(self, wanted: BlobWanted, stream: Stream) -> None:
        # The hash is known only to readers of the entry, so knowing it is the right to fetch it.
        async with stream:
            with suppress(Disconnected, FileNotFoundError):
                if await trio.to_thread.run_sync(self._folder.is_sound, wanted.hash):
                    for chunk in self._folder.ciphertext(wanted.hash, wanted.offset):
                        await stream.send_all(chunk)
                await stream.send_eof()


async def _receive(stream: Stream, size: int) -> bytes:
    """`size` bytes, or fewer if the stream ends."""
    chunks = []
    while size:
        with trio.fail_after(_STALL):
            chunk = await stream.receive_some(size)
        if not chunk:
            break
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)

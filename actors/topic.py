"""The topic actor: writes local members' logs, and runs the log exchange with the neighbours."""

import logging
import os
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, get_args

import trio
from attrs import frozen

from gossip.actors import news
from gossip.actors.link import Heard, Link, LinkDown, LinkUp
from gossip.actors.runtime.actor import refusing
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes import Member, Node, Resident
from gossip.actors.store import logs, roster
from gossip.actors.store.actor import StoreFailed
from gossip.actors.store.database import Db
from gossip.actors.store.filing import Filed, file
from gossip.actors.store.logs import Arrival, Reader
from gossip.protocol import codec, exchange
from gossip.protocol.cipher import Cipher, SealingKey, digest
from gossip.protocol.entries import MAX_ENTRY, PROFILE, Entry
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.exchange import Accepted, Carried, Exchange, NodeId
from gossip.protocol.log import (
    EVERYONE,
    MAX_ENTRIES,
    MAX_PAYLOAD,
    Batch,
    Header,
    Log,
    LogId,
    Position,
    next_epoch,
)

logger = logging.getLogger(__name__)

_BATCH_SIZE = MAX_PAYLOAD - MAX_ENTRY - (32 << 10)  # leaves room for one more entry, and framing


class Left(Refusal):
    """The recipient is not in the roster."""


@frozen(eq=False)
class Publish(Request[list[str]]):
    """Append entries to a member's log. Answered with their ids once they are committed."""

    member: Member
    recipient: bytes
    entries: list[Entry]
    alongside: Callable[[Db], None] | None = None  # commits with them, or not at all


@frozen(eq=False)
class SetRegister(Request[None]):
    member: Member
    subject: str
    value: object
    recipient: bytes = EVERYONE
    alongside: Callable[[Db], None] | None = None


@frozen(eq=False)
class Ingest(Request[list[bool]]):
    """Verify and file batches that came by no link, in any order.

    Answered, once they are committed, with whether each is finished with: stored now or before, or
    forged. One that is out of turn or not welcome yet may be offered again.
    """

    items: list[Carried]


@frozen(eq=False)
class Holders(Request[list[NodeId]]):
    """The neighbours known to have a log up to a position, or else up to its head."""

    log: LogId
    position: Position | None = None


@frozen(eq=False)
class InStep(Request[bool]):
    """Whether some neighbour has the same roster as we do."""


class Topic(Resident[Node, Any]):
    name = "topic"
    hears = (LinkUp, LinkDown)
    speaks = get_args(exchange.Message)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._content = Cipher(node.secret.content, os.urandom)
        self._sender_key = SealingKey(os.urandom(32), os.urandom)  # never stored
        self._epochs: dict[LogId, int] = {}  # opened by this run of the actor
        self._links: dict[NodeId, Link] = {}
        self._roster: dict[bytes, roster.Peer] = {}

    async def start(self) -> None:
        node = self.scope
        heads = await node.transact(logs.heads, node.row, node.gossip_id)
        self._exchange = Exchange(node.gossip_id, heads, self._is_for, self._is_welcome)
        self._roster = {peer.key: peer for peer in await node.transact(roster.peers, node.row)}
        node.announce(news.Relink())

    async def handle_batch(self, batch: list[Any]) -> None:
        for log, group in groupby(batch, _published_to):
            messages = list(group)
            if log:
                with refusing(*messages):
                    await self._publish(messages)
            else:
                await super().handle_batch(messages)
        await self._flush()

    async def handle(self, message: object) -> None:
        match message:
            case Heard(link, heard) if self._links.get(link.node) is link:
                await self._hear(link, heard)
            case SetRegister(member, subject, value, recipient, alongside):
                arrivals = self._write(
                    member, member.log(recipient, subject), [codec.encode(value)]
                )
                await self._commit(arrivals, [alongside])
                message.reply.give(None)
            case LinkUp(link):
                self._exchange.handle_down(link.node, trio.current_time())
                self._links[link.node] = link
                self._exchange.handle_up(link.node)
            case LinkDown(link) if self._links.get(link.node) is link:
                self._exchange.handle_down(link.node, trio.current_time())
                self._send()
                del self._links[link.node]
            case Ingest(items):
                message.reply.give(await self._ingest(items))
            case Holders(log, position):
                message.reply.give(
                    self._exchange.holders(log, position or self._exchange.head(log))
                )
            case InStep():
                message.reply.give(any(map(self._exchange.in_step, self._links)))
        self._send()

    def deadline(self) -> float:
        return self._exchange.poll_deadline()

    async def on_deadline(self) -> None:
        self._exchange.handle_timer(trio.current_time())
        await self._flush()

    def _is_for(self, log: Log, node: NodeId) -> bool:
        """The one addressing decision: a direct log goes only to its recipient's node."""
        if not log.recipient:
            return True
        return log.recipient in self._roster and self._roster[log.recipient].node == node

    def _is_welcome(self, log: Log) -> bool:
        return not log.recipient or log.recipient in self.scope.members

    async def _publish(self, requests: list[Publish]) -> None:
        member, entries = requests[0].member, [e for request in requests for e in request.entries]
        log = member.log(requests[0].recipient)
        encoded = [codec.encode(entry) for entry in entries]
        arrivals = self._write(member, log, encoded)
        await self._commit(arrivals, [request.alongside for request in requests], iter(entries))
        headers = [arrival.header for arrival in arrivals]
        ids = (id for h in headers for id in log.entry_ids(h.epoch, h.after, h.count))
        for request in requests:
            request.reply.give([next(ids) for _ in request.entries])

    def _write(self, member: Member, log: Log, encoded: list[bytes]) -> list[Arrival]:
        """Sign entries into batches. Nothing changes until they are committed."""
        if log.recipient and log.recipient not in self._roster:
            raise Left("that peer has left this gossip")
        now, after = self.scope.home.clock(), self._exchange.head(log.id)
        if self._epochs.get(log.id, -1) < after.epoch:
            self._epochs[log.id] = next_epoch(after, now)
        arrivals = []
        for entries in _split(encoded):
            payload = codec.encode(entries)
            if log.recipient:
                sealing_key = self._roster[log.recipient].sealing_key
                payload = self._sender_key.seal(sealing_key, payload, log.id)
            payload = self._content.seal(payload, log.id)
            epoch = self._epochs[log.id]
            header = Header(log, after, epoch, len(entries), int(now * 1000), digest(payload))
            batch = Batch.sign(member.identity, header, payload)
            arrivals.append(
                Arrival(self.scope.row, header, batch, now, entries, self._readers(log))
            )
            after = header.last
        return arrivals

    async def _hear(self, link: Link, message: exchange.Message) -> None:
        try:
            accepted = self._exchange.handle_message(link.node, message, trio.current_time())
            if accepted:
                await self._commit([self._open(item) for item in accepted])
        except Malformed as error:
            logger.warning("%s: %s", link.mailbox.name, error)
            link.close(str(error))
        except StoreFailed as error:
            logger.warning("%s", error)  # the exchange will ask again
        if isinstance(message, exchange.Notes):
            self.scope.bell.ring()

    async def _ingest(self, items: list[Carried]) -> list[bool]:
        headers: list[Header | None] = []
        for carried in items:
            try:
                headers.append(carried.batch.verify(self.scope.gossip_id))
            except Malformed:
                headers.append(None)
        sound = [(h, carried) for h, carried in zip(headers, items, strict=True) if h]
        if accepted := self._exchange.handle_carried(sound):
            await self._commit([self._open(item) for item in accepted])
        return [not h or h.last <= self._exchange.head(h.log.id) for h in headers]

    def _open(self, accepted: Accepted) -> Arrival:
        header, batch, lost = accepted.header, accepted.carried.batch, accepted.lost
        log, entries = header.log, []
        try:
            if batch.payload:
                payload = self._content.open(batch.payload, log.id)
                if log.recipient:
                    keys = self.scope.members[log.recipient].sealing_keys
                    key = next((key for key in keys if key.fits(payload)), keys[-1])
                    payload = key.open(payload, log.id)
                entries = codec.decode(list[bytes], payload)
                if len(entries) != header.count:
                    raise Malformed("the batch does not match its header")
        except Malformed:
            entries, lost = [], lost + header.count
        written = self.scope.home.clock() - max(0, accepted.carried.age) / 1000
        return Arrival(self.scope.row, header, batch, written, entries, self._readers(log), lost)

    def _readers(self, log: Log) -> list[Reader]:
        return [
            Reader(member.row, key, member.joined)
            for key, member in self.scope.members.items()
            if key == log.recipient or (not log.recipient and key != log.author)
        ]

    async def _commit(
        self,
        arrivals: list[Arrival],
        alongside: list[Callable[[Db], None] | None] | None = None,
        entries: Iterator[Entry] | None = None,
    ) -> None:
        """Store batches, then let them travel. `entries` are their contents, if already decoded."""
        node, home = self.scope, self.scope.home
        decoded = [[next(entries) for _ in a.entries] if entries else None for a in arrivals]
        profiled = {a.header.log.author for a in arrivals if a.header.log.subject == PROFILE}

        def job(db: Db) -> tuple[list[Filed], list[roster.Peer | None]]:
            pairs = zip(arrivals, decoded, strict=True)
            filed = [file(db, arrival, home.kinds, home.filers, known) for arrival, known in pairs]
            for also in filter(None, alongside or ()):
                also(db)
            return filed, [roster.peer(db, node.row, key) for key in profiled]

        filed, peers = await node.transact(job)
        now = home.clock()
        self._exchange.handle_stored(
            [Accepted(a.header, Carried(a.batch, int((now - a.written) * 1000))) for a in arrivals],
            trio.current_time(),
        )
        for peer in filter(None, peers):
            self._roster.pop(peer.key, None)
            self._roster.update({peer.key: peer} if peer.present else {})
        if peers:
            self._exchange.handle_audience_change(trio.current_time())
        self._send()
        for arrival, outcome in zip(arrivals, filed, strict=True):
            self._tell(arrival, outcome)

    def _tell(self, arrival: Arrival, filed: Filed) -> None:
        node, log = self.scope, arrival.header.log
        for member in filter(None, (node.members.get(reader.key) for reader in arrival.readers)):
            for kind in filed.held:
                member.announce(news.Held(kind))
            if not filed.held:
                member.bell.ring()
            if not log.subject:
                member.announce(news.Mail())
                node.announce(news.Progressed(member.key, log.author))
        if log.subject:
            node.announce(news.Registered(log.subject, log.author))
        if log.node == node.id:
            node.announce(news.Written(log.recipient))
        if filed.names_blobs:
            node.announce(news.BlobsNamed())
        node.bell.ring()

    async def _flush(self) -> None:
        self._send()
        while read := self._exchange.poll_read():
            found = await self.scope.transact(logs.read, read, self.scope.home.clock())
            self._exchange.handle_read(read, found)
            self._send()

    def _send(self) -> None:
        for send in self._exchange.poll_sends():
            self._links[send.node].send(send.message)


def _published_to(message: object) -> tuple[Member, bytes] | None:
    return (message.member, message.recipient) if isinstance(message, Publish) else None


def _split(encoded: list[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for entry in encoded:
        if len(entry) > MAX_ENTRY:
            raise Refusal(f"the message is over {MAX_ENTRY >> 10} KiB; attach its bulk as a file")
        batch.append(entry)
        size += len(entry)
        if size >= _BATCH_SIZE or len(batch) == MAX_ENTRIES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

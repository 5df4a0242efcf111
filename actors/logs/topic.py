"""The topic actor: writes local members' logs, and runs the log exchange with the neighbours."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import groupby
from typing import get_args

import trio
from attrs import evolve, frozen

from gossip.actors.logs.batch_codec import BatchCodec
from gossip.actors.logs.recovery import Recovery
from gossip.actors.network.link import Heard, Link, LinkDown, LinkUp
from gossip.actors.network.mesh import NeighbourChanged
from gossip.actors.runtime.actor import refusing
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes import news
from gossip.actors.scopes.retention_settings import Limits
from gossip.actors.scopes.scopes import Member, Node, ScopedActor
from gossip.actors.store import contacts, divergences, expiry, holdings, logs, roster
from gossip.actors.store.database import Db
from gossip.actors.store.filing import Filed, file, report_fork
from gossip.actors.store.logs import Arrival
from gossip.protocol import codec
from gossip.protocol.errors import Malformed, Refusal, StoreFailed, Unavailable
from gossip.protocol.logs import admission, exchange
from gossip.protocol.logs.divergence import claims
from gossip.protocol.logs.entries import PROFILE, Entry
from gossip.protocol.logs.exchange import Accepted, Carried, Exchange, NodeId
from gossip.protocol.logs.log import EVERYONE, Batch, Header, Log, LogId, Position
from gossip.protocol.mesh import twins

logger = logging.getLogger(__name__)

_TWIN_TIME = 20.0  # a twin that was turned away has dialled again within this
_TWIN = (
    f"{twins.REASON}, so this one can reach nobody; stop one of them. To work on both machines, "
    "give this one a new home, and bring your identity with `gossip id export`"
)
_CHECKS = 16  # of a quota, as it fills: the most that it is overshot by is one such step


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


type _Message = (
    Publish
    | SetRegister
    | Ingest
    | Holders
    | InStep
    | Heard[exchange.Message]
    | LinkUp
    | LinkDown
    | NeighbourChanged
    | news.Rekeyed
)


class Topic(ScopedActor[Node, _Message]):
    name = "topic"
    hears = (LinkUp, LinkDown, NeighbourChanged, news.Rekeyed)
    speaks = get_args(exchange.Message)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._links: dict[NodeId, Link] = {}
        self._neighbours: set[NodeId] = set()
        self._roster: dict[bytes, roster.Peer] = {}
        self._parties: Collection[bytes] | None = None  # the only keys that may write, if any
        self._per_key = node.home.config.of(Limits).per_key
        self._grown = 0
        self._twin_until = -math.inf
        self._unchecked: Counter[LogId] = Counter()  # bytes of mail since its queue was measured

    async def start(self) -> None:
        node = self.scope
        if node.hash.terms.pair:
            self._parties = await node.transact(contacts.parties, node.gossip_id)
        heads, self._quota = await node.transact(logs.load, node.row, node.gossip_id)
        self._heads, self._codec = heads, BatchCodec(node, heads)
        self._recovery = Recovery(node, heads, self._write_again)
        await self._recovery.start()
        self._exchange = Exchange(
            node.gossip_id, heads, self._quota, self._is_for, self._is_welcome
        )
        await self._load_roster()
        node.announce(news.Relink())

    async def _load_roster(self) -> None:
        peers = await self.scope.transact(roster.peers, self.scope.row)
        self._roster = {peer.key: peer for peer in peers}

    async def handle_batch(self, batch: list[_Message]) -> None:
        for log, group in groupby(batch, _published_to):
            messages = list(group)
            if log:
                with refusing(*messages):
                    await self._publish([m for m in messages if isinstance(m, Publish)])
            else:
                await super().handle_batch(messages)
        await self._flush()

    async def handle(self, message: _Message) -> None:
        match message:
            case Heard(link, heard) if self._links.get(link.node) is link:
                await self._hear(link, heard)
            case SetRegister(member, subject, value, recipient, alongside):
                log = member.log(recipient, subject)
                self._recovery.handle_set(log)
                await self._commit(self._write(member, log, [codec.encode(value)]), [alongside])
                message.reply.give(None)
            case LinkUp(link):
                self._forget(link.node)
                self._links[link.node] = link
                self._exchange.handle_up(link.node)
            case LinkDown(link) if self._links.get(link.node) is link:
                self._forget(link.node)
                if twins.REASON in (link.connection.ended or ""):
                    self._twin_until = trio.current_time() + _TWIN_TIME
            case NeighbourChanged(link, is_neighbour) if self._links.get(link.node) is link:
                (self._neighbours.add if is_neighbour else self._neighbours.discard)(link.node)
                self._exchange.handle_neighbour(link.node, is_neighbour, trio.current_time())
            case news.Rekeyed():
                await self._load_roster()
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
        return min(
            self._exchange.poll_deadline(), self._recovery.pace.at, self._recovery.inquiry.at
        )

    async def on_deadline(self) -> None:
        self._exchange.handle_timer(trio.current_time())
        await self._flush()

    def _forget(self, node: NodeId) -> None:
        self._exchange.handle_down(node, trio.current_time())
        self._links.pop(node, None)
        self._neighbours.discard(node)

    def _is_for(self, log: Log, node: NodeId) -> bool:
        """The one addressing decision: a log goes to everyone, or only to its recipient's node."""
        if self._parties is not None and log.author not in self._parties:
            return False
        if not log.recipient:
            keys, is_own = self.scope.keys, log.node == self.scope.id
            return is_own or admission.stands(keys, log, self._exchange.head(log.id))
        return log.recipient in self._roster and self._roster[log.recipient].node == node

    def _is_welcome(self, header: Header, batch: Batch) -> bool:
        log = header.log
        if self._parties is not None and log.author not in self._parties:
            return False
        is_ours = not log.recipient or log.recipient in self.scope.members
        return is_ours and admission.admit(self.scope.keys, header, batch)

    async def _publish(self, requests: list[Publish]) -> None:
        member, entries = requests[0].member, [e for request in requests for e in request.entries]
        member.check_is_in()
        log = member.log(requests[0].recipient)
        if trio.current_time() < self._twin_until and not self._neighbours:
            raise Unavailable(_TWIN)
        arrivals = self._write(member, log, [codec.encode(entry) for entry in entries])
        if log.recipient and log.recipient not in self.scope.members:
            await self._check_queue(log, sum(arrival.cost for arrival in arrivals))
        await self._commit(arrivals, [request.alongside for request in requests], iter(entries))
        headers = [arrival.header for arrival in arrivals]
        ids = (id for h in headers for id in log.entry_ids(h.epoch, h.after, h.count))
        for request in requests:
            request.reply.give([next(ids) for _ in request.entries])

    async def _write_again(self, log: Log, encoded: list[bytes]) -> None:
        with suppress(Left):
            if member := self.scope.members.get(log.author):
                await self._commit(self._write(member, log, encoded))

    async def _check_queue(self, log: Log, size: int) -> None:
        """Undelivered mail is never dropped to make room, so past the quota it is refused."""
        self._unchecked[log.id] += size
        if self._unchecked[log.id] >= self._per_key // _CHECKS:
            if await self.scope.transact(expiry.undelivered_size, log.id) + size > self._per_key:
                raise Refusal(
                    f"{self._per_key >> 20} MiB of mail is already waiting for that peer; wait "
                    "until it is back, or raise retention_per_key_mib in config.toml"
                )
            del self._unchecked[log.id]

    def _write(self, member: Member, log: Log, encoded: list[bytes]) -> list[Arrival]:
        peer = self._roster.get(log.recipient)
        if log.recipient and not peer:
            raise Left(roster.absence("that peer", log.recipient, self.scope.keys.ownership.banned))
        arrivals = self._codec.write(member, log, encoded, peer.sealing_key if peer else None)
        for arrival in arrivals:
            if objection := self._quota.objection(log, arrival.batch.size):
                raise Refusal(f"there is no room for that: {objection}")
            self._quota.count(log, arrival.batch.size)
        if (furthest := self._exchange.furthest(log.id)) > self._heads.at(log.id):
            self._recovery.handle_claims([(log, furthest)])
        if peer and peer.node not in self._neighbours and peer.node != self.scope.id:
            self.scope.announce(news.Needed(peer.node))
        return arrivals

    async def _hear(self, link: Link, message: exchange.Message) -> None:
        try:
            accepted = self._exchange.handle_message(link.node, message, trio.current_time())
            if accepted:
                await self._commit([self._codec.open(item) for item in accepted])
            await self._file_late()
        except Malformed as error:
            logger.warning("%s: %s", link.mailbox.name, error)
            link.close(str(error))
        except StoreFailed as error:
            logger.warning("%s", error)  # the exchange will ask again
        if isinstance(message, exchange.Notes):
            self._recovery.handle_claims(claims(message.heads, self._heads, self.scope.id))
            if message.complete:
                self._recovery.inquiry.handle_neighbour(trio.current_time())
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
            await self._commit([self._codec.open(item) for item in accepted])
        await self._file_late()
        return [not h or h.last <= self._exchange.head(h.log.id) for h in headers]

    async def _file_late(self) -> None:
        """An expelled author's are left out, or it could add to its past."""
        for late in self._exchange.poll_late():
            header, batch = late.header, late.carried.batch
            is_missing = await self.scope.transact(holdings.is_missing, header)
            is_in = self.scope.keys.admits(header.log.author)
            if is_missing and is_in and self._is_welcome(header, batch):
                self._quota.count(header.log, batch.size)
                await self._commit([evolve(self._codec.open(late), is_late=True)])

    async def _commit(
        self,
        arrivals: list[Arrival],
        alongside: list[Callable[[Db], None] | None] | None = None,
        entries: Iterator[Entry] | None = None,
    ) -> None:
        """Store batches, then let them travel. `entries` are their contents, if already decoded."""
        node, home, tree = self.scope, self.scope.home, self.scope.home.tree
        arrivals = [
            evolve(a, is_ours=True) if a.header.log.node == node.id else a for a in arrivals
        ]
        decoded = [[next(entries) for _ in a.entries] if entries else None for a in arrivals]
        profiled = {a.header.log.author for a in arrivals if a.header.log.subject == PROFILE}

        def job(db: Db) -> tuple[list[Filed], list[roster.Peer | None], bool]:
            pairs = zip(arrivals, decoded, strict=True)
            filed = [file(db, arrival, tree.kinds, tree.filers, known) for arrival, known in pairs]
            for also in filter(None, alongside or ()):
                also(db)
            peers = [roster.peer(db, node.row, key) for key in profiled]
            return filed, peers, divergences.any_due(db, node.row)

        filed, peers, is_overtaken = await node.transact(job)
        if is_overtaken:
            self._recovery.pace.handle_due(trio.current_time())
        now = home.clock()
        ahead = [arrival for arrival in arrivals if not arrival.is_late]
        self._exchange.handle_stored(
            [Accepted(a.header, Carried(a.batch, int((now - a.written) * 1000))) for a in ahead],
            trio.current_time(),
        )
        for peer in filter(None, peers):
            self._roster.pop(peer.key, None)
            self._roster.update({peer.key: peer} if peer.present else {})
            self._exchange.handle_audience_change(peer.key)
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
        self._grown += arrival.cost
        if self._grown >= self._per_key // _CHECKS or filed.names_blobs:
            self._grown = 0
            node.home.announce(news.Grown())
        node.bell.ring()

    async def _flush(self) -> None:
        self._send()
        for log in self._exchange.poll_forks():
            await self._report_fork(log)
            if log.node == self.scope.id:
                self._recovery.handle_claims([(log, self._heads.at(log.id))])
        if self._recovery.pace.at <= trio.current_time():
            await self._recover()
        if want := self._recovery.inquiry.poll_want(trio.current_time()):
            for node in self._neighbours:
                self._links[node].send(want)
        while read := self._exchange.poll_read():
            found = await self.scope.transact(logs.read, read, self.scope.home.clock())
            self._exchange.handle_read(read, found)
            self._send()

    async def _recover(self) -> None:
        pace = self._recovery.pace
        try:
            await self._recovery.run()
        except Refusal as refusal:
            logger.warning("mail that was overtaken cannot be sent again yet: %s", refusal)
            pace.handle_done(trio.current_time())
            pace.handle_due(trio.current_time())
        else:
            pace.handle_done(trio.current_time())

    async def _report_fork(self, log: Log) -> None:
        node = self.scope
        readers = [m for key, m in node.members.items() if log.recipient in (key, EVERYONE)]
        with suppress(StoreFailed):
            await node.transact(
                report_fork, node.row, log, [m.row for m in readers], node.home.clock()
            )
        for member in readers:
            member.announce(news.Mail())
            member.bell.ring()

    def _send(self) -> None:
        for send in self._exchange.poll_sends():
            self._links[send.node].send(send.message)


def _published_to(message: object) -> tuple[Member, bytes] | None:
    return (message.member, message.recipient) if isinstance(message, Publish) else None

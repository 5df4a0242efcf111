"""Using one depot, be it a relay or a member's node: leaving our logs, and collecting our mail."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, count, islice

import trio
from attrs import evolve

from gossip.actors.depots.blobs import Assembly, pieces
from gossip.actors.logs.topic import Ingest, Topic
from gossip.actors.network.keys import Keys, Learn
from gossip.actors.runtime.mailbox import Reply
from gossip.actors.scopes.retention_settings import Limits
from gossip.actors.scopes.scopes import Member, Node, NodeKind
from gossip.actors.shared.documents import Documents, Export, Import
from gossip.actors.store import chains, deposits, roster
from gossip.actors.store.actor import Sync
from gossip.actors.store.database import Db
from gossip.actors.store.deposits import Owed
from gossip.protocol import codec
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.keyring import Chain
from gossip.protocol.keys.ownership import id_of
from gossip.protocol.logs.depot import (
    MAX_LIFE,
    PAGE_ENVELOPES,
    DepotAnswer,
    DepotDelete,
    DepotFetch,
    DepotPut,
    DepotRequest,
    Kept,
)
from gossip.protocol.logs.envelopes import MAX_DOCUMENTS, Parcel, Parcels, Piece, arrived
from gossip.protocol.logs.exchange import Carried
from gossip.protocol.logs.log import Header, LogId

_ORPHANS = 32
_PATIENCE = 60.0  # for a whole envelope on a slow line
_INTRODUCTION = 2.0  # for a depot's link to bring the profile of a new author


def uses_depots(node: Node) -> bool:
    """Not one that has no store, nor a lobby: a profile left there would show who else came."""
    return node.kind is NodeKind.STORED and not node.hash.terms.lobby


def retention(node: Node) -> float:
    return node.home.config.of(Limits).window


async def unreceipted(node: Node) -> list[Owed]:
    since = node.home.clock() - retention(node)
    return await node.transact(deposits.unreceipted, node.row, node.gossip_id, node.id, since)


class DepotClient:
    """It lasts as long as one connection. Its owner passes the answers to `handle_answer`."""

    def __init__(
        self, node: Node, depot: bytes, send: Callable[[DepotRequest], None], relay: str = ""
    ) -> None:
        self._node, self._depot, self._send, self._relay = node, depot, send, relay
        self.parcels = Parcels(node.keys, os.urandom)
        self._numbers, self._turn = count(1), trio.Lock()
        self._closed = False
        self._awaited: dict[int, Reply[list[Kept]]] = {}
        self._left: dict[LogId, set[bytes]] = {}  # the slots of a run that was refused part way
        self._assembly = Assembly(node)
        self._seen: dict[bytes, int] = {}  # how far we have looked in each box
        self._stuck: set[bytes] = set()  # boxes in which something came out of turn
        self._records: dict[bytes, float] = {}  # when others' copies of each expire there
        self._orphans: dict[bytes, tuple[bytes, float]] = {}  # records whose parents may follow

    def handle_answer(self, answer: DepotAnswer) -> None:
        if reply := self._awaited.get(answer.number):
            if answer.refusal:
                reply.fail(Refusal(answer.refusal[:200]))
            reply.give(answer.kept)

    def handle_closed(self) -> None:
        self._closed = True
        for reply in self._awaited.values():
            reply.fail(Refusal("the link to the depot is down"))

    def own_boxes(self) -> dict[bytes, Member]:
        return {self.parcels.box_of(key): member for key, member in self._node.members.items()}

    def look_again(self) -> set[bytes]:
        """The boxes that hold something which came out of turn. They are read afresh next time."""
        stuck, self._stuck = self._stuck, set()
        self._seen = {box: serial for box, serial in self._seen.items() if box not in stuck}
        return stuck

    async def deposit(self, owed: Owed) -> bool:
        """Leave the next run of a log, and its blobs. Returns whether there was one."""
        node, log, now = self._node, owed.log, self._node.home.clock()
        if not (run := await node.transact(deposits.next_run, owed, self._depot, now)):
            return False
        lasting = log.subject and not log.recipient
        left = MAX_LIFE if lasting else retention(node) - run.items[-1].age / 1000
        life = int(min(MAX_LIFE, max(left, 3600)))  # what has expired still marks the gap
        blobs = (Parcel([], piece=piece) for blob in run.blobs for piece in pieces(node, blob))
        left_before = self._left.setdefault(log.id, set()) if run.blobs else set()
        for parcel in chain([Parcel(run.items, run.prior)], blobs):
            envelope = self.parcels.wrap(log, parcel, life, owed.sealing_key)
            if envelope.slot not in left_before:
                await self._ask(DepotPut(self.parcels.box_for(log), envelope))
                left_before.add(envelope.slot)
        self._left.pop(log.id, None)
        renew = life / 2 if lasting else life
        await node.transact(deposits.record, owed, run, self._depot, self._relay, now, renew)
        node.bell.ring()
        return True

    async def deposit_documents(self) -> int:
        """Replace this node's copy of the documents. Returns its size."""
        writes = await self._node.address(Documents).ask(Export())
        if (size := sum(map(len, writes))) > MAX_DOCUMENTS:
            raise Refusal(f"the documents are over {MAX_DOCUMENTS >> 10} KiB, and go by links only")
        if writes:
            await self._ask(DepotPut(self.parcels.documents, self.parcels.wrap_documents(writes)))
        return size

    async def collect_records(self) -> None:
        """Take in the records of ownership that are new here."""
        node, box = self._node, self.parcels.records
        while page := await self._fetch(box):
            for kept in page:
                with suppress(Malformed):
                    signed = self.parcels.unwrap_record(kept)
                    self._orphans[id_of(signed)] = signed, node.home.clock() - kept.held / 1000
            offered = [signed for signed, _ in self._orphans.values()]
            await node.address(Keys).ask(Learn(Chain(offered)))
            for id in self._orphans.keys() & node.keys.ownership.ids:
                self._records[id] = self._orphans.pop(id)[1] + MAX_LIFE
            self._orphans = dict([*self._orphans.items()][-_ORPHANS:])
            self._seen[box] = page[-1].serial

    async def deposit_records(self) -> None:
        """Any member renews them, so one who was away needs no owner to get its key."""
        node, now = self._node, self._node.home.clock()
        own = await node.transact(chains.deposited, node.row, self._depot)
        for signed in [] if node.keys.is_out else node.keys.ownership.beyond():
            id = id_of(signed)
            if max(own.get(id, 0), self._records.get(id, 0)) < now + MAX_LIFE / 2:
                await self._ask(DepotPut(self.parcels.records, self.parcels.wrap_record(signed)))
                await node.transact(
                    chains.record_deposit, node.row, self._depot, id, now + MAX_LIFE
                )
                node.bell.ring()

    async def _fetch(self, box: bytes) -> list[Kept]:
        page = await self._ask(DepotFetch(box, seen := self._seen.get(box, 0)))
        if page and page[-1].serial <= seen:
            raise Malformed("the depot repeats itself")
        return page

    async def collect(self, box: bytes) -> None:
        """Take in what is new in a box. From a member's own, delete what is then safely ours."""
        node, member = self._node, self.own_boxes().get(box)
        if box not in self._seen:
            self._seen[box] = await node.transact(deposits.collected, node.row, self._depot, box)
        while page := await self._fetch(box):
            tokens = await self._take_in(box, page, member)
            if member and tokens:
                await node.home.store.ask(Sync())
                for at in range(0, len(tokens), PAGE_ENVELOPES):
                    await self._ask(DepotDelete(box, tokens[at : at + PAGE_ENVELOPES]))
            elif not member and box not in self._stuck and not self._assembly.partial:
                await node.transact(
                    deposits.set_collected, node.row, self._depot, box, page[-1].serial
                )
                node.bell.ring()
            self._seen[box] = page[-1].serial

    async def _take_in(self, box: bytes, page: list[Kept], member: Member | None) -> list[bytes]:
        """Returns the tokens of the envelopes that we have finished with."""
        node = self._node
        runs: list[tuple[bytes, list[Carried]]] = []
        loose: list[tuple[Piece, bytes]] = []
        copies: list[list[bytes]] = []
        for kept in page:
            if not node.keys.can_open(kept.body):
                self._stuck.add(box)  # it waits for its key
            # What cannot be opened counts against its sender's quota until it expires.
            with suppress(Malformed):
                parcel = self.parcels.unwrap(box, kept, member.sealing_keys if member else [])
                if parcel.piece:
                    loose.append((parcel.piece, parcel.token))
                elif parcel.writes:
                    copies.append(parcel.writes)
                else:
                    items = arrived(parcel, kept.held, node.home.clock(), retention(node))
                    runs.append((parcel.token, items))
        everything = [item for _, items in runs for item in items]
        if box != self.parcels.registers:
            await self._learn_names(everything)
        if copies and self._relay and node.keys.generation:  # only known authors' writes count
            await self.collect(self.parcels.registers)
        for writes in copies:
            await node.address(Documents).ask(Import(writes))
        taken = await node.address(Topic).ask(Ingest(everything))
        if node.keys.generation and not all(taken):  # a profile among them may admit the rest
            taken = await node.address(Topic).ask(Ingest(everything))
        finished = iter(taken)
        tokens = [token for token, items in runs if all([*islice(finished, len(items))])]
        if len(tokens) < len(runs):
            self._stuck.add(box)
        for piece, token in loose:
            tokens += await self._assembly.take(piece, token)
        return tokens

    async def _learn_names(self, items: list[Carried]) -> None:
        """A profile that was left since we last looked must be filed before its author's words."""
        node = self._node
        if self._relay:
            if not await node.transact(_knows_authors, node.row, items):
                await self.collect(self.parcels.registers)
        else:
            await node.bell.until(
                lambda: node.transact(_knows_authors, node.row, items), _INTRODUCTION
            )

    async def _ask(self, request: DepotRequest) -> list[Kept]:
        async with self._turn:
            if self._closed:
                raise Refusal("the link to the depot is down")
            number = next(self._numbers)
            self._awaited = {number: Reply()}
            self._send(evolve(request, number=number))
            with trio.move_on_after(_PATIENCE):
                return await self._awaited[number].wait()
            raise Refusal("the depot does not answer")


def _knows_authors(db: Db, gossip: int, items: list[Carried]) -> bool:
    authors = set()
    for item in items:
        with suppress(Malformed):
            authors.add(codec.decode(Header, item.batch.signed).log.author)
    return all(roster.peer(db, gossip, author) for author in authors)

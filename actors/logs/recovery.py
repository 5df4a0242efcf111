"""The topic actor's part in recovering from a restore or a copy. See `protocol.logs.divergence`."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

import trio

from gossip.actors.scopes.scopes import Node
from gossip.actors.store import divergences, events, holdings, logs
from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.logs.divergence import Divergence, Inquiry, Pace
from gossip.protocol.logs.heads import Heads
from gossip.protocol.logs.log import PROFILE, Log, LogId, Position

type Write = Callable[[Log, list[bytes]], Awaitable[None]]


class Recovery:
    """It runs within the topic actor's turn, so nothing else is written meanwhile."""

    def __init__(self, node: Node, heads: Heads, write: Write) -> None:
        self._node, self._heads, self._write = node, heads, write
        self.pace, self.inquiry = Pace(), Inquiry()
        self._claims: dict[LogId, Position] = {}  # not stored yet
        # By register: whether we have set it since we last wrote it again. Twins must not take
        # turns at that for ever.
        self._is_fresh: dict[LogId, bool] = {}

    async def start(self) -> None:
        for row, log, record in await self._node.transact(divergences.every, self._node.row):
            self._heads.floors[log] = record.claimed.epoch
            if record.is_due:
                self.pace.handle_due(trio.current_time())
            await self._inquire(row, log, record)

    def handle_set(self, log: Log) -> None:
        self._is_fresh[log.id] = True

    def handle_claims(self, claims: Iterable[tuple[Log, Position]]) -> None:
        for log, position in claims:
            if position.epoch <= self._heads.floors.get(log.id, -1):
                continue
            # A public register that we have not touched may as well take the later value.
            if not log.subject or self._is_fresh.get(log.id, _is_ours_to_say(log)):
                self._claims[log.id] = max(position, self._claims.get(log.id, position))
                self.pace.handle_due(trio.current_time())

    async def run(self) -> None:
        node = self._node
        for id, position in list(self._claims.items()):
            await node.transact(divergences.claim, id, position)
            del self._claims[id]
        for row, id, record in await node.transact(divergences.every, node.row):
            if record.is_due:
                self._heads.floors[id] = record.claimed.epoch
                await self._send_again(row, self._heads.logs[id], record)
            await self._inquire(row, id, record)

    async def _inquire(self, row: int, log: LogId, record: Divergence) -> None:
        if record.elsewhere.ends and self._heads.logs[log].node == self._node.id:
            ours = await self._node.transact(holdings.of, row)
            self.inquiry.handle_record(log, record, ours, trio.current_time())

    async def _send_again(self, row: int, log: Log, record: Divergence) -> None:
        node = self._node
        if log.subject:
            place = node.row, log.subject, log.author, log.recipient
            if value := await node.transact(logs.register, *place):
                await self._write(log, [value])
            self._is_fresh[log.id] = False
        elif log.node == node.id:  # a key that is on two machines gets the receipts of both
            confirmed, last = await node.transact(_range, node.row, row, log)
            after = record.start_of_repeat(confirmed)
            page = partial(divergences.unconfirmed, row=row, after=after, last=last)
            entries, seq = await node.transact(page, seq=0)
            while entries:
                await self._write(log, [codec.encode(entry) for entry in entries])
                entries, seq = await node.transact(page, seq=seq)
        await node.transact(divergences.settle, row, record.claimed)


def _is_ours_to_say(log: Log) -> bool:
    """A lost receipt or profile speaks of mail or of a sealing key that this store never had."""
    return bool(log.recipient) or log.subject == PROFILE


def _range(db: Db, gossip: int, row: int, log: Log) -> tuple[Position, int]:
    return divergences.confirmed(db, gossip, row, log), events.last_seq(db)

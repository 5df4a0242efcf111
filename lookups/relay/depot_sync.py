"""Keeping a relay's depot up to date with our logs, and us with it, while we are connected.

Mail is left there at once, even if its recipient is linked: a link can be dead for seconds before
anyone knows, and the sender may not stay that long.
"""

from contextlib import suppress

import trio

from gossip.actors.depots.client import DepotClient, unreceipted
from gossip.actors.scopes.scopes import Node
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.depot import MAX_LIFE
from gossip.protocol.logs.log import LogId

_SPACING = 0.02  # between rounds; in a flood, receipts then spare the relay most of the mail
_REST = 30.0  # after a refusal
_COPY_RATE = 64 << 10  # bytes a second that copies of the documents may take, over time
_RENEWAL = 3600.0  # for registers that near their end there, and mail that came out of turn


class DepotSync:
    def __init__(self, node: Node, client: DepotClient) -> None:
        self._node, self.client = node, client
        self._written, self._noticed, self._merged = trio.Event(), trio.Event(), trio.Event()
        self._current: set[bytes] = set()  # boxes that we have read since their last notice
        self._refused: dict[LogId, float] = {}  # until when
        self._mail_refusal = self._documents_refusal = ""
        self._has_records = trio.Event()  # nothing is left there under a key that has been replaced
        self._is_rekeyed = False

    @property
    def refusal(self) -> str:
        return self._mail_refusal or self._documents_refusal

    def handle_written(self, is_merge: bool) -> None:
        if is_merge:
            self._merged.set()
            return
        self._written.set()
        self._noticed.set()  # it may be the profile of a new member, who has a box

    def handle_rekeyed(self) -> None:
        self._is_rekeyed, self._refused = True, {}
        for event in (self._noticed, self._written):
            event.set()

    def handle_notice(self, box: bytes) -> None:
        self._current.discard(box)
        self._noticed.set()

    async def deposit(self) -> None:
        await self._has_records.wait()
        while True:
            self._written = trio.Event()
            if not await self._deposit_round():
                with trio.move_on_after(_REST if self._refused else _RENEWAL):
                    await self._written.wait()
            else:
                await trio.sleep(_SPACING)

    async def deposit_documents(self) -> None:
        await self._has_records.wait()
        while True:
            self._merged = trio.Event()
            try:
                pause = _SPACING + await self.client.deposit_documents() / _COPY_RATE
                self._documents_refusal = ""
            except Refusal as refusal:
                pause, self._documents_refusal = _REST, str(refusal)
            await trio.sleep(pause)
            with trio.move_on_after(_RENEWAL if self._documents_refusal else MAX_LIFE / 2):
                await self._merged.wait()

    async def collect(self) -> None:
        parcels = self.client.parcels
        while True:
            self._noticed = trio.Event()
            if self._node.keys.has_owner:
                await self._exchange_records()
            self._has_records.set()
            boxes = [parcels.registers, *self.client.own_boxes(), parcels.broadcasts]
            boxes.append(parcels.documents)
            self._current.intersection_update([parcels.records, *boxes])
            for box in [box for box in boxes if box not in self._current]:
                self._current.add(box)
                await self.client.collect(box)
            await trio.sleep(_SPACING)
            with trio.move_on_after(_RENEWAL) as idle:
                await self._noticed.wait()
            if idle.cancelled_caught:
                self._current -= self.client.look_again()

    async def _exchange_records(self) -> None:
        """This comes first, so that a member who was away takes nothing from one who is out."""
        if (box := self.client.parcels.records) not in self._current:
            self._current.add(box)
            await self.client.collect_records()
        if self._is_rekeyed:
            self._is_rekeyed = False
            self._current -= self.client.look_again()
        if self._node.keys.ownership.ids:
            with suppress(Refusal):  # a full depot: the next round tries again
                await self.client.deposit_records()

    async def _deposit_round(self) -> bool:
        """One envelope of each log, so that a busy one holds up no other."""
        now, moved = trio.current_time(), False
        self._refused = {log: until for log, until in self._refused.items() if until > now}
        self._mail_refusal = self._mail_refusal if self._refused else ""
        for owed in await unreceipted(self._node):
            if owed.log.id not in self._refused:
                try:
                    moved |= await self.client.deposit(owed)
                except Refusal as refusal:
                    self._refused[owed.log.id], self._mail_refusal = now + _REST, str(refusal)
        return moved

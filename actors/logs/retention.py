"""The retention actor: drops what is too old or too much, and rotates sealing keys."""

import logging
import os
from contextlib import suppress
from itertools import product

import trio

from gossip.actors.logs.membership import publish_profile
from gossip.actors.scopes.news import Grown, Mail, Progressed
from gossip.actors.scopes.retention_settings import Limits
from gossip.actors.scopes.scopes import Home, ScopedActor
from gossip.actors.store import clock, expiry, members
from gossip.actors.store.actor import Scrub, Sync
from gossip.actors.store.expiry import Room
from gossip.protocol.cipher import SealingKey
from gossip.protocol.errors import Refusal, StoreFailed

logger = logging.getLogger(__name__)

_FIRST = 10.0  # after the start, which has better things to do
_ROUNDS = 168  # in a window: hourly, by default
_SPACING = 1.0
_GLANCE = 60.0  # at the clock: what is stored while it is behind would later look old
_UPLOAD_TIME = 3600.0  # for an uploaded blob to be named by a message


class Retention(ScopedActor[Home, Grown]):
    name = "retention"
    hears = (Grown,)

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._limits = home.config.of(Limits)
        self._last = trio.current_time()
        self._at = self._last + _FIRST
        self._glance_at = self._last

    async def handle(self, message: Grown) -> None:
        self._at = min(self._at, self._last + _SPACING)

    def deadline(self) -> float:
        return min(self._at, self._glance_at)

    async def on_deadline(self) -> None:
        self._glance_at = trio.current_time() + _GLANCE
        if trio.current_time() >= self._at:
            await self._round()
        else:
            with suppress(StoreFailed):
                await self._sure(self.scope.clock())

    async def _sure(self, now: float) -> float:
        return await self.scope.transact(clock.sure, now, self._limits.window)

    async def _round(self) -> None:
        home, now = self.scope, self.scope.clock()
        try:
            sure = await self._sure(now)
            await self._trim(now, sure)
            await self._rotate(now, sure)
        except Refusal as refusal:
            logger.warning("retention: %s", refusal)
        self._last = trio.current_time()
        self._at = self._last + min(max(self._limits.window / _ROUNDS, _SPACING), 3600)
        home.announce(Mail())  # there may be gaps to read of
        for node in home.nodes.values():
            for member in node.members.values():
                member.bell.ring()

    async def _trim(self, now: float, sure: float) -> None:
        home, limits = self.scope, self._limits
        cutoff = sure - limits.window
        messages = Room(limits.per_key, limits.retention_mib << 20)
        files = Room(limits.files_per_key_mib << 20, limits.files_mib << 20)
        before = await home.transact(expiry.named_blobs)
        for gossip in await home.transact(expiry.gossips):
            while authors := await home.transact(expiry.trim_logs, gossip, cutoff, messages, now):
                if node := home.nodes.get(gossip):
                    for reader, author in product(node.members, authors):
                        node.announce(Progressed(reader, author))
            await home.transact(expiry.trim_blobs, gossip, cutoff, files, now)
            await home.transact(expiry.trim_notices, gossip, cutoff)
        await home.transact(expiry.trim_tasks, cutoff)
        named = await home.transact(expiry.named_blobs)
        await trio.to_thread.run_sync(home.blobs.sweep, named, before, sure - _UPLOAD_TIME)

    async def _rotate(self, now: float, sure: float) -> None:
        """A key serves for one window, and is kept for one more, for mail that is on its way."""
        home, cutoff = self.scope, sure - self._limits.window
        local = {m.row: m for node in home.nodes.values() for m in node.members.values()}
        erased = await home.transact(members.old_sealing_keys, cutoff)
        for row, secret in erased:
            if member := local.get(row):
                member.sealing_keys = [key for key in member.sealing_keys if key.secret != secret]
        if erased:
            await home.store.ask(Scrub())
        for row in await home.transact(members.due_for_a_key, cutoff, now) & local.keys():
            key = SealingKey(os.urandom(32), os.urandom)
            await home.transact(members.add_sealing_key, row, key.secret, now)
            await home.store.ask(Sync())  # no mail may be sealed to a key that a power cut can take
            local[row].sealing_keys.append(key)
            if local[row].key in local[row].node.members:
                await publish_profile(local[row])

"""Tells those whose mail a member has refused, and files the notices that others send."""

import math
from contextlib import suppress
from functools import partial

import trio
from attrs import frozen

from gossip.actors.logs.topic import Left, SetRegister, Topic
from gossip.actors.scopes.news import Mail
from gossip.actors.scopes.scopes import Member, ScopedActor
from gossip.actors.store import events, trust
from gossip.actors.store.database import Db
from gossip.actors.store.logs import Arrival
from gossip.protocol.errors import StoreFailed
from gossip.protocol.keys.trust import Standing

TURNED_AWAY = "turned-away"  # a register's subject
_SPACING = 1.0  # one notice covers a burst of mail
_NOTICE = "your mail was refused as untrusted: this agent does not hear from your key"


@frozen
class StandingChanged:
    """News for the home: some identity has changed whom it hears."""


class RefusalNotices(ScopedActor[Member, Mail | StandingChanged]):
    name = "refusal notices"
    hears = (Mail, StandingChanged)

    def __init__(self, member: Member) -> None:
        super().__init__(member)
        self._is_needed = False  # most members hear everyone, and their mail costs no query
        self._at, self._last = math.inf, -math.inf

    async def start(self) -> None:
        await self.handle(StandingChanged())

    async def handle(self, message: Mail | StandingChanged) -> None:
        if isinstance(message, StandingChanged):
            self._is_needed = await self.scope.transact(self._refuses_any)
        if self._is_needed:
            self._at = self._last + _SPACING

    def _refuses_any(self, db: Db) -> bool:
        key = self.scope.key
        return trust.is_guarded(db, key) or bool(trust.with_standing(db, key, Standing.BLOCKED))

    def deadline(self) -> float:
        return self._at

    async def on_deadline(self) -> None:
        member, topic = self.scope, self.scope.node.address(Topic)
        self._at, self._last = math.inf, trio.current_time()
        for author in await member.transact(trust.turned_away, member.row):
            told = partial(trust.mark_told, member=member.row, author=author)
            with suppress(Left, StoreFailed):  # the next mail tries again
                await topic.ask(SetRegister(member, TURNED_AWAY, None, author, told))


def file_notice(db: Db, arrival: Arrival) -> None:
    """The words are ours, so a peer cannot speak through them."""
    log = arrival.header.log
    readers = [
        reader.row
        for reader in arrival.readers
        if log.recipient and not trust.is_blocked(db, reader.key, log.author)
    ]
    events.notify(
        db, arrival.gossip, "gap", log.author, log.recipient, _NOTICE, arrival.written, readers
    )

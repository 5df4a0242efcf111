"""The receipts actor: tells authors how far local members have stored and read their logs."""

import math
from contextlib import suppress

import trio

from gossip.actors.logs.topic import Left, SetRegister, Topic
from gossip.actors.scopes.news import Progressed, Registered
from gossip.actors.scopes.scopes import Member, Node, ScopedActor
from gossip.actors.store import logs, receipts
from gossip.actors.store.actor import Sync
from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.errors import StoreFailed, Unavailable
from gossip.protocol.logs.entries import PROFILE, RECEIPTS
from gossip.protocol.logs.receipts import Receipt

_DELAY = 0.01  # lets the reader go first, and often folds "stored" and "read" into one receipt
_SPACING = 0.1  # each round costs an fsync


class Receipts(ScopedActor[Node, Progressed | Registered]):
    name = "receipts"
    hears = (Progressed, Registered)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._due: set[Progressed] = set()
        self._at, self._last = math.inf, -math.inf

    async def start(self) -> None:
        for author in await self.scope.transact(receipts.authors, self.scope.row):
            await self.handle(Registered(PROFILE, author))

    async def handle(self, message: Progressed | Registered) -> None:
        if isinstance(message, Progressed):
            self._due.add(message)
        elif message.subject == PROFILE:  # mail may have come before its author's sealing key
            readers = self.scope.members.keys() - {message.author}
            self._due.update(Progressed(key, message.author) for key in readers)
        else:
            return
        self._at = min(self._at, max(trio.current_time() + _DELAY, self._last + _SPACING))

    def deadline(self) -> float:
        return self._at

    async def on_deadline(self) -> None:
        node = self.scope
        pairs = [(node.members[d.member], d.author) for d in self._due if d.member in node.members]
        try:
            if changed := await node.transact(_changed, node.row, pairs):
                await node.home.store.ask(Sync())  # a receipt lets the sender forget
            for member, author, owed in changed:
                with suppress(Left):
                    await node.address(Topic).ask(SetRegister(member, RECEIPTS, owed, author))
        except StoreFailed, Unavailable:
            self._at = trio.current_time() + 1
        else:
            self._due.clear()
            self._at, self._last = math.inf, trio.current_time()


def _changed(
    db: Db, gossip: int, pairs: list[tuple[Member, bytes]]
) -> list[tuple[Member, bytes, list[Receipt]]]:
    changed, broadcasts = [], receipts.cover_broadcasts(db, gossip)
    for member, author in pairs:
        owed = receipts.owed(db, gossip, member.row, member.key, author, broadcasts)
        if owed and codec.encode(owed) != logs.register(db, gossip, RECEIPTS, member.key, author):
            changed.append((member, author, owed))
    return changed

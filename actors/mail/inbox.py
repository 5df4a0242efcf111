"""The inbox actor: lends a member's unread events to one reader at a time.

An event is marked read only when its reader says that it has written it out. If the reader goes
away first, the loan ends and the event is offered again.
"""

from collections import deque

from attrs import frozen

from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.news import Mail, Progressed
from gossip.actors.scopes.scopes import Member, ScopedActor
from gossip.actors.store import events
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.protocol.a2a import text_of

_UNSETTLED = 2000  # events: several full readings of the inbox
EVENT_OVERHEAD = 100  # about what an event's header costs in output


@frozen(eq=False)
class Take(Request[tuple[list[Event], int]]):
    """The oldest unread events, and how many more there are. With no reader, nothing is lent."""

    reader: object | None
    limit: int
    size: int  # of their texts together, though one event always fits
    task: str | None = None  # only this task's
    count: bool = True  # counting a long inbox takes time


@frozen(eq=False)
class MarkRead(Request[None]):
    seqs: list[int]


@frozen(eq=False)
class SettleReading(Request[bool]):
    """A hook has shown who read the latest mail. If it was a subagent, that is undone.

    Answered with whether any mail has become unread.
    """

    undo: bool


@frozen(eq=False)
class IsNothingLent(Request[bool]):
    pass


@frozen
class Release:
    reader: object


_Message = Take | MarkRead | SettleReading | IsNothingLent | Release


class Inbox(ScopedActor[Member, _Message]):
    name = "inbox"

    def __init__(self, member: Member) -> None:
        super().__init__(member)
        self._lent: dict[int, object] = {}
        self._unsettled: deque[int] = deque(maxlen=_UNSETTLED)

    async def handle(self, message: _Message) -> None:
        member = self.scope
        match message:
            case Take(reader):
                taken, remaining = await member.transact(self._take, message)
                if reader is not None:
                    self._lent.update(dict.fromkeys((event.seq for event in taken), reader))
                message.reply.give((taken, remaining))
            case MarkRead(seqs):
                for author in await member.transact(events.mark_read, member.row, seqs):
                    member.node.announce(Progressed(member.key, author))
                self._unsettled += [seq for seq in seqs if self._lent.pop(seq, None) is not None]
                message.reply.give(None)
                member.node.bell.ring()
            case SettleReading(undo):
                if seqs := list(self._unsettled) if undo else []:
                    for author in await member.transact(events.mark_unread, member.row, seqs):
                        member.node.announce(Progressed(member.key, author))
                    member.announce(Mail())
                    member.bell.ring()
                self._unsettled.clear()
                message.reply.give(bool(seqs))
            case IsNothingLent():
                message.reply.give(not self._lent)
            case Release(reader) if reader in self._lent.values():
                self._lent = {seq: to for seq, to in self._lent.items() if to is not reader}
                member.bell.ring()

    def _take(self, db: Db, take: Take) -> tuple[list[Event], int]:
        taken: list[Event] = []
        room, row = take.size, self.scope.row
        for event in events.unread(db, row, take.task):
            if take.reader is None or self._lent.get(event.seq, take.reader) is take.reader:
                room -= len(text_of(event.entry.parts)) + EVENT_OVERHEAD
                if taken and (room < 0 or len(taken) == take.limit):
                    return taken, events.count_unread(db, row) - len(taken) if take.count else 1
                taken.append(event)
        return taken, 0

"""The contacts actor: keeps each identity in the lobbies and conversations that the store says."""

import math
from collections.abc import Iterator

import trio
from attrs import evolve, frozen

from gossip.actors.logs.membership import Enter, Leave, Membership
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Home, Member, ScopedActor
from gossip.actors.store import contacts
from gossip.actors.store.database import Db
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.contacts import REFUSALS, Place, Ways, lobby
from gossip.protocol.keys.identity import Identity

_RETRY = 5.0

_Seat = tuple[str, bytes]  # an identity's name, and a gossip's id


@frozen
class ContactsChanged:
    """News for the home: the store has something new about contacts or codes."""


@frozen
class Awaited:
    """News for a lobby: a local member may have a new reason to be there."""


@frozen(eq=False)
class Settle(Request[None]):
    """Answered once the gossips match the store."""


class Contacts(ScopedActor[Home, ContactsChanged | Settle]):
    name = "contacts"
    hears = (ContactsChanged,)

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._due = -math.inf
        self._moved: dict[_Seat, Ways] = {}

    def deadline(self) -> float:
        return self._due

    async def on_deadline(self) -> None:
        await self.handle_batch([])

    async def handle_batch(self, batch: list[ContactsChanged | Settle]) -> None:
        requests = [message for message in batch if isinstance(message, Settle)]
        try:
            await self._settle(is_asked=bool(requests))
        except Refusal as refusal:
            self._due = trio.current_time() + _RETRY
            for request in requests:
                request.reply.fail(refusal)
        else:
            for request in requests:
                request.reply.give(None)
        self.scope.bell.ring()

    async def _settle(self, is_asked: bool) -> None:
        home, membership = self.scope, self.scope.address(Membership)
        wanted, next_expiry = await home.transact(_wanted, home.clock())
        self._due = trio.current_time() + next_expiry - home.clock()
        held = {
            (member.name, node.gossip_id): member
            for node in home.nodes.values()
            if node.hash.terms.pair
            for member in node.members.values()
        }
        for seat, place in wanted.items():
            if seat in held and self._must_move(seat, held[seat], Ways.of(place.hash.terms)):
                await membership.ask(Leave(held.pop(seat)))
            if seat not in held:
                member = await membership.ask(Enter(place.hash, place.secret, seat[0]))
                member.node.announce(Awaited())
            elif is_asked:
                held[seat].node.announce(Awaited())
        for seat in held.keys() - wanted.keys():
            self._moved.pop(seat, None)
            await membership.ask(Leave(held[seat]))

    def _must_move(self, seat: _Seat, member: Member, ways: Ways) -> bool:
        """A node's lookups are fixed as it starts. One with mail to deliver stays, so try once."""
        if ways in (Ways.of(member.node.hash.terms), self._moved.get(seat)):
            return False
        self._moved[seat] = ways
        return True


def _wanted(db: Db, now: float) -> tuple[dict[_Seat, Place], float]:
    """Where each identity should be, and when that next changes by itself."""
    wanted: dict[_Seat, Place] = {}
    expiries: list[float] = []
    for me in contacts.owners(db):
        _expire(db, me, now)
        for place, expires in _places(db, me):
            wanted[me.name, place.secret.gossip_id] = place
            expiries += [expires] if expires else []
    return wanted, min(expiries, default=math.inf)


def _expire(db: Db, me: Identity, now: float) -> None:
    contacts.drop_expired_codes(db, me.key, now)
    for contact in contacts.of(db, me.key):
        if contact.invite and contact.invite.is_expired(now):
            contacts.save(db, me, evolve(contact, invite=None, problem=REFUSALS["expired"]))


def _places(db: Db, me: Identity) -> Iterator[tuple[Place, int]]:
    for code in contacts.codes(db, me.key):
        yield lobby(code.door, code.ways), code.expires
    for contact in contacts.of(db, me.key):
        if contact.key:
            yield contact.conversation(me), 0
        if contact.invite:
            yield contact.lobby(me), contact.invite.expires
        elif not contact.invited and contacts.presence(db, me.key, contact) is None:
            yield contact.lobby(me), 0  # it may still need our key, even if we have its

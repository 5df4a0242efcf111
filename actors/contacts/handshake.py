"""The actors at either stage of a contact: one greets in a lobby, one sees the other arrive.

    guest                               host
    ContactHail          ->
                         <-  ContactCard        checked against the pin
    ContactClaim (code)  ->                     the guest is now a contact
                         <-  ContactAnswer      and so is the host

Two who have added each other's fingerprints both hail, and need only the cards.
"""

import logging
from typing import Any

from attrs import evolve

from gossip.actors.contacts.contacts import Awaited, ContactsChanged
from gossip.actors.network.link import Heard, Link, LinkDown, LinkUp
from gossip.actors.scopes.news import Registered, Relink
from gossip.actors.scopes.scopes import Node, ScopedActor
from gossip.actors.store import contacts
from gossip.actors.store.database import Db
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.contacts import (
    REFUSALS,
    Contact,
    ContactAnswer,
    ContactCard,
    ContactClaim,
    ContactHail,
    lobby,
)
from gossip.protocol.keys.identity import Identity, fingerprint
from gossip.protocol.logs.entries import PROFILE

logger = logging.getLogger(__name__)


type _Message = (
    Heard[ContactHail | ContactCard | ContactClaim | ContactAnswer] | LinkUp | LinkDown | Awaited
)


class ContactHandshake(ScopedActor[Node, _Message]):
    name = "contact handshake"
    hears = (LinkUp, LinkDown, Awaited)
    speaks = (ContactHail, ContactCard, ContactClaim, ContactAnswer)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._links: dict[bytes, Link] = {}
        self._hosts: dict[bytes, ContactCard] = {}  # by node: those that matched a pin

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return scope.hash.terms.lobby

    async def start(self) -> None:
        self.scope.announce(Relink())
        self.mailbox.nudge(Awaited())

    async def handle(self, message: _Message) -> None:
        match message:
            case LinkUp(link):
                self._links[link.node] = link
                link.send(ContactHail())
            case LinkDown(link) if self._links.get(link.node) is link:
                del self._links[link.node]
                self._hosts.pop(link.node, None)
            case Awaited():
                for node in [self.scope.id, *self._links]:
                    await self._send(node, ContactHail())
            case Heard(link, said) if link.node in self._links:
                await self._hear(link.node, said)

    async def _send(self, node: bytes, said: object) -> None:
        """Both sides may be identities of this one home."""
        if node == self.scope.id:
            await self._hear(node, said)
        else:
            self._links[node].send(said)

    async def _hear(self, node: bytes, said: object) -> None:
        for member in list(self.scope.members.values()):
            try:
                await self._hear_as(member.identity, node, said)
            except Refusal as refusal:
                logger.warning("a greeting in a lobby failed: %s", refusal)

    async def _hear_as(self, me: Identity, node: bytes, said: object) -> None:
        here = self.scope
        is_host, awaited = await here.transact(self._business, me)
        match said:
            case ContactHail() if is_host or (awaited and not awaited.invite):
                await self._send(node, ContactCard.sign(me, here.id, node))
            case ContactCard(key) if awaited and key != me.key:
                await self._meet(me, awaited, node, said)
            case ContactClaim(card, code) if is_host:
                card.verify(node, here.id)
                refusal = await here.transact(contacts.redeem, me, card, code, here.home.clock())
                if not refusal:
                    here.home.announce(ContactsChanged())
                await self._send(node, ContactAnswer(card.key, refusal))
            case ContactAnswer(me.key, refusal) if awaited and awaited.invite:
                host = self._hosts.get(node)
                if host and fingerprint(host.key) == awaited.fingerprint:
                    problem = refusal and REFUSALS.get(refusal, REFUSALS["blocked"])
                    key = awaited.key if refusal else host.key
                    await self._change(me, awaited, key=key, invite=None, problem=problem)

    def _business(self, db: Db, me: Identity) -> tuple[bool, Contact | None]:
        """Whether this is an identity's own lobby, and whom it waits for here."""
        id = self.scope.gossip_id
        doors = {(code.door, code.ways) for code in contacts.codes(db, me.key)}
        waiting = (c for c in contacts.of(db, me.key) if c.invite or not c.invited)
        waiting = (contact for contact in waiting if not contact.disproved)
        return (
            any(lobby(*door).secret.gossip_id == id for door in doors),
            next((c for c in waiting if c.lobby(me).secret.gossip_id == id), None),
        )

    async def _meet(self, me: Identity, awaited: Contact, node: bytes, card: ContactCard) -> None:
        here = self.scope
        offered = card.verify(node, here.id)
        if offered != awaited.fingerprint:
            if not awaited.key:
                await self._change(me, awaited, problem=awaited.mismatch(offered))
        elif awaited.invite:
            self._hosts[node] = card
            claim = ContactClaim(ContactCard.sign(me, here.id, node), awaited.invite.code)
            await self._send(node, claim)
        elif not awaited.key:
            name = awaited.name
            if name == awaited.fingerprint:  # we have given it none
                name = await here.transact(contacts.free_name, me.key, card)
            await self._change(me, awaited, key=card.key, name=name, problem="")

    async def _change(self, me: Identity, old: Contact, **changes: Any) -> None:
        def save(db: Db) -> None:
            if contacts.find(db, me.key, old.fingerprint) == old:  # or the user has moved on
                contacts.save(db, me, evolve(old, **changes))

        await self.scope.transact(save)
        self.scope.home.announce(ContactsChanged())


class ContactArrivals(ScopedActor[Node, Registered]):
    """A contact's profile in the conversation shows that the lobby is no longer needed."""

    name = "arrivals"
    hears = (Registered,)

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return scope.hash.terms.pair and not scope.hash.terms.lobby

    async def handle(self, message: Registered) -> None:
        if message.subject == PROFILE:
            self.scope.home.announce(ContactsChanged())

"""Adding, inviting, verifying, blocking and removing contacts."""

import os
from contextlib import suppress

from attrs import evolve

from gossip.actors.contacts.contacts import Contacts, Settle
from gossip.actors.control import addressing, callers
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.mail.refusal_notices import StandingChanged
from gossip.actors.mail.views import named
from gossip.actors.network.mesh import Mesh, Online
from gossip.actors.operations.trust import parties, refuse_blocked
from gossip.actors.scopes.scopes import Home
from gossip.actors.store import contacts, members, roster, trust
from gossip.actors.store.database import Db
from gossip.actors.store.trust import Known
from gossip.protocol import codec, pasted
from gossip.protocol.cipher import derive
from gossip.protocol.control.answers.contacts import (
    CodeState,
    CodeView,
    ContactList,
    ContactView,
    Introduced,
    NewCode,
    NewContact,
)
from gossip.protocol.control.answers.parts import Named
from gossip.protocol.control.operations.contacts import (
    AcceptContact,
    AddContact,
    BlockKey,
    InviteContact,
    ListContacts,
    RemoveContact,
    RevokeCode,
    UnblockKey,
    VerifyContact,
)
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.contacts import (
    CODE_SIZE,
    REFUSALS,
    Code,
    Contact,
    ContactInvite,
    Ways,
    code_id,
)
from gossip.protocol.keys.hash import SEED_SIZE
from gossip.protocol.keys.identity import Identity
from gossip.protocol.keys.trust import Standing

_LOOPBACK_WAIT, _NETWORK_WAIT = 2.0, 8.0
_ID_SHOWN = 8


async def _arriving(call: Call) -> tuple[Identity, Introduced]:
    """The caller, who may be a harness's session that has no identity yet."""
    name = await callers.identity_name(call.home, call.caller, joining=True)
    me = (await call.home.transact(members.identity, name))[1]
    extra = await callers.on_joined(call.home, call.caller, name)
    return me, {"me": named(me), **extra}


async def settle(home: Home) -> None:
    await home.address(Contacts).ask(Settle())


def _state(db: Db, me: bytes, contact: Contact) -> str:
    if contact.problem:
        return "refused" if contact.problem in REFUSALS.values() else "mismatch"
    if trust.standing(db, me, contact.fingerprint) is Standing.BLOCKED:
        return "blocked"
    present = None if contact.invite else contacts.presence(db, me, contact)
    return "pending" if present is None else "connected" if present else "left"


async def _view(home: Home, me: bytes, contact: Contact) -> ContactView:
    node = home.nodes.get(await home.transact(contacts.conversation, me, contact.fingerprint))
    peer = await home.transact(roster.peer, node.row, contact.key) if node else None
    online = node and peer and peer.present and peer.node in await node.address(Mesh).ask(Online())
    return {
        "name": contact.name,
        "fingerprint": contact.fingerprint,
        "state": await home.transact(_state, me, contact),
        "verified": contact.verified,
        "online": bool(online),
        "lookups": ["loopback", *contact.ways.lookups],
        "problem": contact.problem or None,
    }


async def _outcome(home: Home, me: Identity, peer: str, wait: float) -> Contact:
    """The contact once it is there or has met a problem, or else when the time is up."""

    def is_settled(db: Db) -> bool:
        contact = contacts.find(db, me.key, peer)
        return not contact or _state(db, me.key, contact) not in ("pending", "left")

    await settle(home)
    await home.bell.until(lambda: home.transact(is_settled), wait)
    if contact := await home.transact(contacts.find, me.key, peer):
        return contact
    raise Refusal("that contact was removed meanwhile")


@handles(AddContact)
async def add(call: Call, request: AddContact) -> NewContact:
    ways = Ways(tuple(request.ways.lookups), tuple(request.ways.relays))
    home, (me, extra) = call.home, await _arriving(call)
    with suppress(Malformed):
        ContactInvite.parse(request.peer)
        raise Refusal("that is an invite, not a fingerprint: give it to `gossip contact accept`")
    _, other = await parties(call, request.peer)
    await refuse_blocked(home, me.key, other.fingerprint)

    def save(db: Db) -> Ways:
        contact = contacts.find(db, me.key, other.fingerprint) or Contact(
            other.fingerprint, other.name or other.fingerprint, ways
        )
        contact = evolve(
            contact,
            name=request.name or contact.name,
            ways=ways if ways.lookups else contact.ways,
            key=contact.key or contacts.key_of(db, other.fingerprint),
            invited=contact.invited and bool(contact.key or contact.invite),
            disproved=False,
            problem="",
        )
        contacts.save(db, me, contact)
        return contact.ways

    patience = _NETWORK_WAIT if (await home.transact(save)).lookups else _LOOPBACK_WAIT
    contact = await _outcome(
        home, me, other.fingerprint, patience if request.wait is None else request.wait
    )
    if contact.problem:
        raise Refusal(contact.problem)
    return {**await _view(home, me.key, contact), **extra, "timed_out": False}


@handles(InviteContact)
async def invite(call: Call, request: InviteContact) -> NewCode:
    ways = Ways(tuple(request.ways.lookups), tuple(request.ways.relays))
    if request.ttl < 1:
        raise Refusal("an invite must live for at least a second")
    home, (me, extra), secret = call.home, await _arriving(call), os.urandom(CODE_SIZE)
    expires = 0 if request.permanent else round(home.clock() + request.ttl)

    def save(db: Db) -> Code:
        # All of an identity's invites share a lobby, so many cost no more than one.
        door = derive(db.key, "door", me.key + codec.encode(ways), SEED_SIZE)
        code = Code(code_id(secret), door, ways, expires, single_use=not request.permanent)
        contacts.save_code(db, me.key, code)
        return code

    code = await home.transact(save)
    await settle(home)
    text = ContactInvite(code.door, secret, bytes.fromhex(me.fingerprint), me.name, expires, ways)
    return {"invite": str(text), **code_view(code, home.clock()), **extra}


def code_view(code: Code, now: float) -> CodeView:
    return {
        "id": code.id[:_ID_SHOWN],
        "expires": code.expires or None,
        "permanent": not code.single_use,
        "state": code.flaw(now) or "live",
        "lookups": ["loopback", *code.ways.lookups],
    }


@handles(AcceptContact)
async def accept(call: Call, request: AcceptContact) -> NewContact:
    home, given = call.home, ContactInvite.parse(request.invite)
    (me, extra), host = await _arriving(call), given.fingerprint.hex()
    if host == me.fingerprint:
        raise Refusal("this is your own invite; give it to the other agent")
    if given.is_expired(home.clock()):
        raise Refusal(REFUSALS["expired"])
    await refuse_blocked(home, me.key, host)

    def begin(db: Db) -> Contact | None:
        old = contacts.find(db, me.key, host)
        if old and _state(db, me.key, old) == "connected" and old.ways == given.ways:
            raise Refusal(f"{old.name} is already your contact, so the invite is not needed")
        new = old or Contact(host, request.name or given.name, given.ways)
        new = evolve(new, name=request.name or new.name, ways=given.ways, problem="")
        contacts.save(db, me, evolve(new, invited=True, invite=given))
        return old

    def undo(db: Db, old: Contact | None) -> None:
        contacts.remove(db, me.key, host)
        if old:
            contacts.save(db, me, evolve(old, invite=None))

    old = await home.transact(begin)
    contact = await _outcome(home, me, host, request.wait)
    if contact.problem:
        await home.transact(undo, old)
        await settle(home)
        raise Refusal(contact.problem)
    view = await _view(home, me.key, contact)
    return {**view, **extra, "timed_out": view["state"] != "connected" and request.wait > 0}


@handles(RevokeCode)
async def revoke(call: Call, request: RevokeCode) -> CodeState:
    home, me = call.home, await addressing.identity(call.home, call.caller)
    prefix = pasted.unwrap(request.id)
    if len(prefix) > len(code_id(b"")):
        prefix = code_id(ContactInvite.parse(request.id).code)
    found = [c for c in await home.transact(contacts.codes, me.key) if c.id.startswith(prefix)]
    if len(found) != 1 or not prefix:
        raise Refusal(
            f"you have no single invite {prefix[:_ID_SHOWN]!r}; see `gossip contact list`"
        )
    await home.transact(contacts.revoke_code, me.key, found[0], home.clock())
    await settle(home)
    return {"id": found[0].id[:_ID_SHOWN], "state": "revoked"}


@handles(ListContacts)
async def list_(call: Call, _: ListContacts) -> ContactList:
    home, me = call.home, (await addressing.identity(call.home, call.caller)).key
    return {
        "contacts": [await _view(home, me, c) for c in await home.transact(contacts.of, me)],
        "invites": [code_view(c, home.clock()) for c in await home.transact(contacts.codes, me)],
    }


async def _named(call: Call, peer: str) -> tuple[Identity, Contact]:
    me = await addressing.identity(call.home, call.caller)
    if contact := await call.home.transact(addressing.contact, me.key, peer):
        return me, contact
    raise Refusal(f"you have no contact {pasted.cited(peer)}; see `gossip contact list`")


@handles(VerifyContact)
async def verify(call: Call, request: VerifyContact) -> ContactView:
    home, (me, contact), given = (
        call.home,
        await _named(call, request.peer),
        pasted.unwrap(request.fingerprint),
    )
    if len(given) != len(contact.fingerprint) or given.strip("0123456789abcdef"):
        raise Refusal("that fingerprint is damaged or cut short: it has 32 hex digits")
    matches = given == contact.fingerprint
    problem = "" if matches else contact.disproof(given)

    def save(db: Db) -> None:
        if not matches:
            _block(db, me.key, Known(contact.fingerprint, contact.name), home.clock())
        elif contact.disproved:
            trust.clear_standing(db, me.key, contact.fingerprint, Standing.BLOCKED)
        kept = contact.problem if matches and not contact.disproved else problem
        contacts.save(
            db, me, evolve(contact, verified=matches, disproved=not matches, problem=kept)
        )

    await home.transact(save)
    home.announce(StandingChanged())
    if problem:
        raise Refusal(problem)
    return await _view(home, me.key, (await _named(call, contact.fingerprint))[1])


def _block(db: Db, me: bytes, other: Known, now: float) -> None:
    trust.set_standing(db, me, other, Standing.BLOCKED, now)
    trust.revoke(db, me, other.fingerprint)


@handles(BlockKey)
async def block(call: Call, request: BlockKey) -> Named:
    me, other = await parties(call, request.peer)
    await call.home.transact(_block, me, other, call.home.clock())
    call.home.announce(StandingChanged())
    return named(other)


@handles(UnblockKey)
async def unblock(call: Call, request: UnblockKey) -> Named:
    me, other = await parties(call, request.peer)
    contact = await call.home.transact(contacts.find, me, other.fingerprint)
    if contact and contact.disproved:
        raise Refusal(contact.problem)
    if not await call.home.transact(trust.clear_standing, me, other.fingerprint, Standing.BLOCKED):
        raise Refusal(f"{other.name or other.fingerprint} is not blocked")
    call.home.announce(StandingChanged())
    return named(other)


@handles(RemoveContact)
async def remove(call: Call, request: RemoveContact) -> Named:
    me, contact = await _named(call, request.peer)

    def forget(db: Db) -> None:
        contacts.remove(db, me.key, contact.fingerprint)
        trust.clear_standing(db, me.key, contact.fingerprint, Standing.TRUSTED)
        trust.revoke(db, me.key, contact.fingerprint)

    await call.home.transact(forget)
    await settle(call.home)
    return {"name": contact.name, "fingerprint": contact.fingerprint}

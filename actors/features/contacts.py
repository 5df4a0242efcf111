"""Adding, inviting, verifying, blocking and removing contacts."""

import os
from contextlib import suppress

from attrs import asdict, evolve

from gossip.actors import addressing, callers
from gossip.actors.calls import Call, Json
from gossip.actors.contacts import Contacts, Settle
from gossip.actors.doorkeeper import StandingChanged
from gossip.actors.features.trust import parties, refuse_blocked
from gossip.actors.mesh import Mesh, Online
from gossip.actors.scopes import Feature, Home
from gossip.actors.store import contacts, members, roster, trust
from gossip.actors.store.database import Db
from gossip.actors.store.trust import Known
from gossip.protocol import codec, pasted
from gossip.protocol.cipher import derive
from gossip.protocol.contacts import (
    CODE_SIZE,
    REFUSALS,
    Code,
    Contact,
    ContactInvite,
    Ways,
    code_id,
)
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.hash import SEED_SIZE
from gossip.protocol.identity import Identity
from gossip.protocol.trust import Standing

_WEEK = 7 * 86400
_LOOPBACK_WAIT, _NETWORK_WAIT = 2.0, 8.0
_ID_SHOWN = 8


async def _arriving(call: Call) -> tuple[Identity, Json]:
    """The caller, who may be a harness's session that has no identity yet."""
    name = await callers.identity_name(call.home, call.caller, joining=True)
    me = (await call.home.transact(members.identity, name))[1]
    extra = await callers.on_joined(call.home, call.caller, name)
    return me, {"me": {"name": me.name, "fingerprint": me.fingerprint}, **extra}


async def settle(home: Home) -> None:
    await home.address(Contacts).ask(Settle())


def _state(db: Db, me: bytes, contact: Contact) -> str:
    if contact.problem:
        return "refused" if contact.problem in REFUSALS.values() else "mismatch"
    if trust.standing(db, me, contact.fingerprint) is Standing.BLOCKED:
        return "blocked"
    present = None if contact.invite else contacts.presence(db, me, contact)
    return "pending" if present is None else "connected" if present else "left"


async def _view(home: Home, me: bytes, contact: Contact) -> Json:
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


async def add(
    call: Call, *, peer: str, ways: Ways, name: str | None = None, wait: float | None = None
) -> Json:
    """Pin a fingerprint. The two are contacts once the other has added the caller's as well."""
    home, (me, extra) = call.home, await _arriving(call)
    with suppress(Malformed):
        ContactInvite.parse(peer)
        raise Refusal("that is an invite, not a fingerprint: give it to `gossip contact accept`")
    _, other = await parties(call, peer)
    await refuse_blocked(home, me.key, other.fingerprint)

    def save(db: Db) -> Ways:
        contact = contacts.find(db, me.key, other.fingerprint) or Contact(
            other.fingerprint, other.name or other.fingerprint, ways
        )
        contact = evolve(
            contact,
            name=name or contact.name,
            ways=ways if ways.lookups else contact.ways,
            key=contact.key or contacts.key_of(db, other.fingerprint),
            invited=contact.invited and bool(contact.key or contact.invite),
            disproved=False,
            problem="",
        )
        contacts.save(db, me, contact)
        return contact.ways

    patience = _NETWORK_WAIT if (await home.transact(save)).lookups else _LOOPBACK_WAIT
    contact = await _outcome(home, me, other.fingerprint, patience if wait is None else wait)
    if contact.problem:
        raise Refusal(contact.problem)
    return await _view(home, me.key, contact) | extra


async def invite(call: Call, *, ways: Ways, ttl: float = _WEEK, permanent: bool = False) -> Json:
    if ttl < 1:
        raise Refusal("an invite must live for at least a second")
    home, (me, extra), secret = call.home, await _arriving(call), os.urandom(CODE_SIZE)
    expires = 0 if permanent else round(home.clock() + ttl)

    def save(db: Db) -> Code:
        # All of an identity's invites share a lobby, so many cost no more than one.
        door = derive(db.key, "door", me.key + codec.encode(ways), SEED_SIZE)
        code = Code(code_id(secret), door, ways, expires, single_use=not permanent)
        contacts.save_code(db, me.key, code)
        return code

    code = await home.transact(save)
    await settle(home)
    text = ContactInvite(code.door, secret, bytes.fromhex(me.fingerprint), me.name, expires, ways)
    return {"invite": str(text), **code_view(code, home.clock()), **extra}


def code_view(code: Code, now: float) -> Json:
    return {
        "id": code.id[:_ID_SHOWN],
        "expires": code.expires or None,
        "permanent": not code.single_use,
        "state": code.flaw(now) or "live",
        "lookups": ["loopback", *code.ways.lookups],
    }


async def accept(call: Call, *, invite: str, name: str | None = None, wait: float = 15) -> Json:
    """If the host is away, the supervisor finishes this when it is back."""
    home, given = call.home, ContactInvite.parse(invite)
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
        new = old or Contact(host, name or given.name, given.ways)
        new = evolve(new, name=name or new.name, ways=given.ways, problem="")
        contacts.save(db, me, evolve(new, invited=True, invite=given))
        return old

    def undo(db: Db, old: Contact | None) -> None:
        contacts.remove(db, me.key, host)
        if old:
            contacts.save(db, me, evolve(old, invite=None))

    old = await home.transact(begin)
    contact = await _outcome(home, me, host, wait)
    if contact.problem:
        await home.transact(undo, old)
        await settle(home)
        raise Refusal(contact.problem)
    view = await _view(home, me.key, contact)
    return view | extra | {"timed_out": view["state"] != "connected" and wait > 0}


async def revoke(call: Call, *, id: str) -> Json:
    """`id` is an invite's id, or the invite itself."""
    home, me = call.home, await addressing.identity(call.home, call.caller)
    prefix = pasted.unwrap(id)
    if len(prefix) > len(code_id(b"")):
        prefix = code_id(ContactInvite.parse(id).code)
    found = [c for c in await home.transact(contacts.codes, me.key) if c.id.startswith(prefix)]
    if len(found) != 1 or not prefix:
        raise Refusal(
            f"you have no single invite {prefix[:_ID_SHOWN]!r}; see `gossip contact list`"
        )
    await home.transact(contacts.revoke_code, me.key, found[0], home.clock())
    await settle(home)
    return {"id": found[0].id[:_ID_SHOWN], "state": "revoked"}


async def list_(call: Call) -> Json:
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


async def verify(call: Call, *, peer: str, fingerprint: str) -> Json:
    """Compare the pin with a fingerprint that came another way. A mismatch blocks the key."""
    home, (me, contact), given = call.home, await _named(call, peer), pasted.unwrap(fingerprint)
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


async def block(call: Call, *, peer: str) -> Json:
    """Any key can be blocked, in every gossip at once. Its trust and its grants end."""
    me, other = await parties(call, peer)
    await call.home.transact(_block, me, other, call.home.clock())
    call.home.announce(StandingChanged())
    return asdict(other)


async def unblock(call: Call, *, peer: str) -> Json:
    me, other = await parties(call, peer)
    contact = await call.home.transact(contacts.find, me, other.fingerprint)
    if contact and contact.disproved:
        raise Refusal(contact.problem)
    if not await call.home.transact(trust.clear_standing, me, other.fingerprint, Standing.BLOCKED):
        raise Refusal(f"{other.name or other.fingerprint} is not blocked")
    call.home.announce(StandingChanged())
    return asdict(other)


async def remove(call: Call, *, peer: str) -> Json:
    """Its trust and its grants end too, or they would pass unseen to a key with no name."""
    me, contact = await _named(call, peer)

    def forget(db: Db) -> None:
        contacts.remove(db, me.key, contact.fingerprint)
        trust.clear_standing(db, me.key, contact.fingerprint, Standing.TRUSTED)
        trust.revoke(db, me.key, contact.fingerprint)

    await call.home.transact(forget)
    await settle(call.home)
    return {"name": contact.name, "fingerprint": contact.fingerprint}


FEATURE = Feature(
    operations={
        "contact.add": add,
        "contact.invite": invite,
        "contact.accept": accept,
        "contact.revoke": revoke,
        "contact.list": list_,
        "contact.verify": verify,
        "contact.block": block,
        "contact.unblock": unblock,
        "contact.remove": remove,
    },
    home=(Contacts,),
    stage=3,  # after membership has raised the gossips that it compares with the store
)

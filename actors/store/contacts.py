"""Each identity's contacts, and the codes in the invites that it has given out."""

from attrs import evolve

from gossip.actors.store import trust
from gossip.actors.store.database import Db
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.contacts import Code, Contact, ContactCard, code_id
from gossip.protocol.keys.identity import MAX_NAME, Identity, fingerprint

MAX_CONTACTS = 128  # of one identity; each is a gossip, with its own lookups
MAX_CODES = 256
_REMEMBERED = 7 * 86400  # how long a permanent invite says "revoked" before it meets silence


def parties(db: Db, gossip_id: bytes) -> set[bytes]:
    """The two keys of a conversation between contacts. A lobby has none."""
    rows = db.execute("SELECT identity, key FROM contacts WHERE gossip_id = ?", (gossip_id,))
    return {key for row in rows for key in row}


def owners(db: Db) -> list[Identity]:
    """The identities that have contacts or codes."""
    rows = db.execute(
        "SELECT name, sealed FROM identities"
        " WHERE key IN (SELECT identity FROM contacts UNION SELECT identity FROM contact_codes)"
    )
    return [Identity(name, db.open(bytes, sealed)) for name, sealed in rows]


def of(db: Db, identity: bytes) -> list[Contact]:
    rows = db.execute("SELECT sealed FROM contacts WHERE identity = ? ORDER BY name", (identity,))
    return [db.open(Contact, sealed) for (sealed,) in rows]


def labels(db: Db, identity: bytes) -> list[trust.Known]:
    rows = db.execute("SELECT fingerprint, name FROM contacts WHERE identity = ?", (identity,))
    return [trust.Known(*row) for row in rows]


def find(db: Db, identity: bytes, peer: str) -> Contact | None:
    query = "SELECT sealed FROM contacts WHERE identity = ? AND fingerprint = ?"
    row = db.execute(query, (identity, peer)).fetchone()
    return db.open(Contact, row[0]) if row else None


def conversation(db: Db, identity: bytes, peer: str) -> int:
    """The row of the gossip with a contact, or 0 until it has been entered."""
    row = db.execute(
        "SELECT id FROM contacts JOIN gossips USING (gossip_id)"
        " WHERE identity = ? AND fingerprint = ?",
        (identity, peer),
    ).fetchone()
    return int(row[0]) if row else 0


def presence(db: Db, identity: bytes, contact: Contact) -> bool | None:
    """Whether a contact is in the conversation or has left it. None if it has never come."""
    gossip = conversation(db, identity, contact.fingerprint)
    query = "SELECT present FROM roster WHERE gossip = ? AND key = ?"
    row = db.execute(query, (gossip, contact.key)).fetchone()
    return bool(row[0]) if row else None


def key_of(db: Db, peer: str) -> bytes:
    """The key with a fingerprint, if any gossip has ever shown it."""
    row = db.execute("SELECT key FROM roster WHERE fingerprint = ?", (peer,)).fetchone()
    return bytes(row[0]) if row else b""


def save(db: Db, me: Identity, contact: Contact) -> None:
    others = [known for known in labels(db, me.key) if known.fingerprint != contact.fingerprint]
    if len(others) >= MAX_CONTACTS:
        raise Refusal(f"you have {MAX_CONTACTS} contacts; drop one with `gossip contact remove`")
    if pinned := [known.fingerprint for known in others if known.name == contact.name]:
        raise Refusal(
            f"PIN MISMATCH: {contact.name} is pinned to {pinned[0]}, and this is "
            f"{contact.fingerprint}. If it is someone else, give it another --name; if its owner "
            f"confirms a new key, run `gossip contact remove {contact.name}` first"
        )
    gossip_id = contact.conversation(me).secret.gossip_id if contact.key else b""
    db.execute(
        "REPLACE INTO contacts VALUES (?, ?, ?, ?, ?, ?)",
        (me.key, contact.fingerprint, contact.name, contact.key, gossip_id, db.seal(contact)),
    )
    db.execute(
        "UPDATE roster SET name = ? WHERE gossip = ? AND key = ?",
        (contact.name, conversation(db, me.key, contact.fingerprint), contact.key),
    )


def remove(db: Db, identity: bytes, peer: str) -> None:
    db.execute("DELETE FROM contacts WHERE identity = ? AND fingerprint = ?", (identity, peer))


def free_name(db: Db, identity: bytes, card: ContactCard) -> str:
    """The name that a key asks for, marked with its fingerprint if another contact has it."""
    peer = fingerprint(card.key)
    taken = {known.name for known in labels(db, identity) if known.fingerprint != peer}
    choices = card.name, f"{card.name[: MAX_NAME - 9]}-{peer[:8]}"
    return next((name for name in choices if name not in taken), peer)


def codes(db: Db, identity: bytes) -> list[Code]:
    rows = db.execute("SELECT sealed FROM contact_codes WHERE identity = ?", (identity,))
    return [db.open(Code, sealed) for (sealed,) in rows]


def save_code(db: Db, identity: bytes, code: Code) -> None:
    db.execute("REPLACE INTO contact_codes VALUES (?, ?, ?)", (identity, code.id, db.seal(code)))
    if len(codes(db, identity)) > MAX_CODES:
        raise Refusal(f"you have {MAX_CODES} unexpired invites; share a --permanent one instead")


def revoke_code(db: Db, identity: bytes, code: Code, now: float) -> None:
    expires = code.expires or int(now + _REMEMBERED)
    save_code(db, identity, evolve(code, revoked=True, expires=expires))


def drop_expired_codes(db: Db, identity: bytes, now: float) -> None:
    expired = [(identity, code.id) for code in codes(db, identity) if 0 < code.expires <= now]
    db.executemany("DELETE FROM contact_codes WHERE identity = ? AND id = ?", expired)


def redeem(db: Db, me: Identity, card: ContactCard, secret: bytes, now: float) -> str:
    """Make a guest a contact, or give a key of `REFUSALS`. A lost answer may be asked for again."""
    guest, wanted = fingerprint(card.key), code_id(secret)
    code = next((code for code in codes(db, me.key) if code.id == wanted), None)
    old = find(db, me.key, guest)
    if trust.is_blocked(db, me.key, card.key) or card.key == me.key:
        return "blocked"
    if code and old and code.used_by == guest:
        return ""
    if not code or code.flaw(now):
        return code.flaw(now) if code else "expired"
    if not old and len(labels(db, me.key)) >= MAX_CONTACTS:
        return "full"
    contact = old or Contact(guest, free_name(db, me.key, card), code.ways)
    save(db, me, evolve(contact, ways=code.ways, key=card.key, invited=True, problem=""))
    save_code(db, me.key, evolve(code, used_by=guest))
    return ""

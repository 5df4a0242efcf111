"""From the names that a client gives to the local members and the peers that they mean.

A conversation with a contact is a gossip, but never one that the user has to choose among: it is
meant only when the contact is named.
"""

import unicodedata
from itertools import product

from gossip.actors.control.callers import identity_name
from gossip.actors.scopes.scopes import Home, Member, Node
from gossip.actors.store import contacts, labels, machines, roster, trust
from gossip.actors.store.database import Db
from gossip.actors.store.members import identity as stored_identity
from gossip.actors.store.roster import Peer
from gossip.actors.store.trust import Known
from gossip.protocol import pasted
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.trust import MACHINE
from gossip.protocol.errors import Ambiguous, NotFound, NotJoined, Refusal
from gossip.protocol.keys.contacts import Contact
from gossip.protocol.keys.identity import Identity
from gossip.protocol.keys.trust import Standing

_MIN_PREFIX = 4
_MIN_DIGITS, _DIGITS = 6, 32  # of a fingerprint
_ARRIVAL = 3.0  # a new contact's profile follows its key by a handshake or two


def is_meant(node: Node, label: str) -> bool:
    """Whether `--in LABEL` means this gossip."""
    prefix = pasted.unwrap(label)
    return label == node.name or (len(prefix) >= _MIN_PREFIX and str(node.hash).startswith(prefix))


async def members(home: Home, caller: Caller) -> list[Member]:
    """The caller's identity in each gossip that it is in, or in the one that it named."""
    name = await identity_name(home, caller)
    held = [m for node in home.nodes.values() for m in node.members.values() if m.name == name]
    # One who is only in a lobby may still wait for mail.
    mine = [member for member in held if not member.node.hash.terms.lobby] or held
    if not mine:
        local = sorted({m.name for node in home.nodes.values() for m in node.members.values()})
        hint = f", or pass --as with one of: {', '.join(local[:12])}" if local else ""
        raise NotJoined(f"{name} is in no gossip: run `gossip create` or `gossip join`{hint}")
    meant = [member for member in mine if not caller.gossip or is_meant(member.node, caller.gossip)]
    if not meant and (named := await home.transact(contact, mine[0].key, caller.gossip)):
        row = await home.transact(contacts.conversation, mine[0].key, named.fingerprint)
        meant = [member for member in mine if member.node.row == row]
    if not meant:
        asked = pasted.cited(caller.gossip)
        raise NotJoined(f"{name} is in no gossip {asked}; it is in {_listed(mine)}")
    return meant


async def member(home: Home, caller: Caller) -> Member:
    """The one gossip that the caller acts in."""
    return _only(await members(home, caller), caller)


def _only(found: list[Member], caller: Caller) -> Member:
    name, ordinary = found[0].name, _ordinary(found)
    if caller.gossip and not ordinary:
        ordinary = [member for member in found if not member.node.hash.terms.lobby]
    if not ordinary:
        raise NotJoined(
            f"{name} is in no gossip: run `gossip create` or `gossip join`, "
            "or name one from `gossip contact list` with --in"
        )
    if len(ordinary) > 1:
        raise Ambiguous(f"{name} is in several gossips: choose with --in: {_listed(ordinary)}")
    return ordinary[0]


def _ordinary(found: list[Member]) -> list[Member]:
    return [member for member in found if not member.node.hash.terms.pair]


async def addressee(home: Home, caller: Caller, label: str) -> tuple[Member, Peer]:
    """The peer that a name or fingerprint means, and the member that can reach it.

    A contact who is also in the caller's one gossip is reached there, as before it was a contact.
    """
    found = await members(home, caller)
    me, ordinary = found[0].key, _ordinary(found)
    has_contacts = any(node.hash.terms.pair for node in home.nodes.values())  # saves a query
    if has_contacts and (named := await home.transact(contact, me, label)):
        rows = [member.node.row for member in ordinary]
        met = await home.transact(_met, rows)
        choose([*met, Known(named.fingerprint, named.name)], label)  # refuses a name of two keys
        is_shared = len(ordinary) == 1 and named.fingerprint in {k.fingerprint for k in met}
        if named.disproved or not (ordinary and (caller.gossip or is_shared)):
            return await _reach(home, me, named)
    elif not ordinary and not caller.gossip:
        raise NotFound(f"unknown peer {pasted.cited(label)}: see `gossip contact list`")
    sender = _only(found, caller)
    node = sender.node
    return sender, await node.transact(roster.resolve, node.row, label, node.keys.ownership.banned)


async def _reach(home: Home, me: bytes, named: Contact) -> tuple[Member, Peer]:
    if named.problem:
        raise Refusal(named.problem)
    if await home.transact(trust.standing, me, named.fingerprint) is Standing.BLOCKED:
        raise Refusal(f"{named.name} is blocked; run `gossip contact unblock {named.name}`")

    async def look() -> tuple[Member, Peer] | None:
        node = home.nodes.get(await home.transact(contacts.conversation, me, named.fingerprint))
        peer = await home.transact(roster.peer, node.row, named.key) if node else None
        return (node.members[me], peer) if node and peer and me in node.members else None

    reached = await home.bell.until(look, _ARRIVAL if named.key else 0)
    if not reached:
        raise Refusal(
            f"{named.name} is not a contact yet: it must add you too, and you must both be online "
            "together once; see `gossip contact list`"
        )
    if not reached[1].present:
        raise Refusal(f"{named.name} has removed you as a contact")
    return reached


async def identity(home: Home, caller: Caller) -> Identity:
    """The caller's identity, which need not be in any gossip. It is made if it is new."""
    return (await home.transact(stored_identity, await identity_name(home, caller)))[1]


async def known(home: Home, caller: Caller, label: str) -> Known:
    """The key that a label means: one in the caller's gossips or records, or a bare fingerprint.

    After `MACHINE`, the label means that key's machine, unless it is a machine's own fingerprint.
    """
    me = await identity(home, caller)
    look = _machine if label.startswith(MACHINE) else _key
    return await home.transact(look, me.key, rows_of(home, caller, me), label.removeprefix(MACHINE))


def rows_of(home: Home, caller: Caller, me: Identity) -> list[int]:
    """The gossips in which to look for a key."""
    nodes = [node for node in home.nodes.values() if me.key in node.members]
    return [node.row for node in nodes if not caller.gossip or is_meant(node, caller.gossip)]


def _key(db: Db, me: bytes, gossips: list[int], label: str) -> Known:
    met = [
        roster.resolve(db, row, label)
        for row in gossips
        if any(peer.present for peer in roster.matching(db, row, label))
    ]
    for row, peer in product(gossips, met):  # a name that has left one may turn up in another
        if peer.fingerprint != pasted.unwrap(label):
            labels.check_pin(db, row, labels.normal(label), peer.fingerprint)
    found = [Known(peer.fingerprint, peer.name) for peer in met]
    accepted = {labels.pinned(db, row, labels.normal(label), True) for row in gossips}
    if len({known.fingerprint for known in found}) == 1:
        if "@" in label or found[0].fingerprint in accepted:
            return found[0]
    return choose(found + trust.labelled(db, me) + contacts.labels(db, me), label)


def _machine(db: Db, me: bytes, gossips: list[int], label: str) -> Known:
    trusted = trust.with_standing(db, me, Standing.TRUSTED)
    named = {known.fingerprint: known for known in trusted if known.is_machine}
    peer = _key(db, me, gossips, label)
    for vouch in filter(None, (machines.of(db, row, peer.fingerprint) for row in gossips)):
        return Known(MACHINE + vouch.machine, vouch.host)
    if peer.name:
        raise Refusal(
            f"{peer.name} has not said which machine it is on: it must be in one of your gossips, "
            "and run gossip 0.2.0 or later"
        )
    for resident in (resident for row in gossips for resident in machines.residents(db, row)):
        if resident.vouch.machine == peer.fingerprint:
            return Known(MACHINE + peer.fingerprint, resident.vouch.host)
    return named.get(MACHINE + peer.fingerprint) or Known(MACHINE + peer.fingerprint, "")


def contact(db: Db, me: bytes, label: str) -> Contact | None:
    found = _matching(contacts.labels(db, me), label)
    return contacts.find(db, me, choose(found, label).fingerprint) if found else None


def _met(db: Db, gossips: list[int]) -> list[Known]:
    return [Known(peer.fingerprint, peer.name) for row in gossips for peer in roster.peers(db, row)]


def _digits(label: str) -> str:
    """The start of a fingerprint, if the label could be one."""
    digits = pasted.unwrap(label)
    return digits if len(digits) >= _MIN_DIGITS and not digits.strip("0123456789abcdef") else ""


def _matching(candidates: list[Known], label: str) -> list[Known]:
    """A whole fingerprint is never a name, so nobody passes for a key by being called after it."""
    digits = _digits(label)
    name = unicodedata.normalize("NFC", label.strip()) if len(digits) != _DIGITS else ""
    return [
        known
        for known in candidates
        if (name and known.name == name) or (digits and known.fingerprint.startswith(digits))
    ]


def choose(candidates: list[Known], label: str) -> Known:
    """Of several labels for one key, the last is given. A whole fingerprint needs no candidate."""
    found = {known.fingerprint: known for known in _matching(candidates, label)}
    if len(found) > 1:
        choices = ", ".join(list(found)[:8])
        raise Ambiguous(f"{label.strip()!r} is ambiguous: give one of the fingerprints {choices}")
    if found:
        return found.popitem()[1]
    if len(digits := _digits(label)) == _DIGITS:
        return Known(digits, "")
    raise NotFound(
        f"unknown peer {pasted.cited(label)}: give a name from `gossip peers` or "
        f"`gossip contact list`, or all {_DIGITS} digits of a fingerprint"
    )


def _listed(found: list[Member]) -> str:
    return ", ".join(f"{member.node.name} ({str(member.node.hash)[:8]})" for member in found)

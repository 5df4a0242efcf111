"""From the names that a client gives to the local members and the peers that they mean."""

import unicodedata

from gossip.actors.callers import Caller, identity_name
from gossip.actors.scopes import Home, Member, Node
from gossip.actors.store import roster, trust
from gossip.actors.store.database import Db
from gossip.actors.store.members import identity as stored_identity
from gossip.actors.store.roster import Peer
from gossip.actors.store.trust import Known
from gossip.protocol import pasted
from gossip.protocol.errors import Refusal
from gossip.protocol.identity import Identity

_MIN_PREFIX = 4
_MIN_DIGITS, _DIGITS = 6, 32  # of a fingerprint


def is_meant(node: Node, label: str) -> bool:
    """Whether `--in LABEL` means this gossip."""
    prefix = pasted.unwrap(label)
    return label == node.name or (len(prefix) >= _MIN_PREFIX and str(node.hash).startswith(prefix))


async def members(home: Home, caller: Caller) -> list[Member]:
    """The caller's identity in each gossip that it is in, or in the one that it named."""
    name = await identity_name(home, caller)
    mine = [m for node in home.nodes.values() for m in node.members.values() if m.name == name]
    if not mine:
        local = sorted({m.name for node in home.nodes.values() for m in node.members.values()})
        hint = f", or pass --as with one of: {', '.join(local[:12])}" if local else ""
        raise Refusal(f"{name} is in no gossip: run `gossip create` or `gossip join`{hint}")
    meant = [member for member in mine if not caller.gossip or is_meant(member.node, caller.gossip)]
    if not meant:
        raise Refusal(f"{name} is in no gossip {caller.gossip[:64]!r}; it is in {_listed(mine)}")
    return meant


async def member(home: Home, caller: Caller) -> Member:
    """The one gossip that the caller acts in."""
    found = await members(home, caller)
    if len(found) > 1:
        raise Refusal(f"{found[0].name} is in several gossips: choose with --in: {_listed(found)}")
    return found[0]


async def addressee(home: Home, caller: Caller, label: str) -> tuple[Member, Peer]:
    """The peer that a name or fingerprint means, and the member that can reach it."""
    sender = await member(home, caller)
    return sender, await sender.transact(roster.resolve, sender.node.row, label)


async def identity(home: Home, caller: Caller) -> Identity:
    """The caller's identity, which need not be in any gossip. It is made if it is new."""
    return (await home.transact(stored_identity, await identity_name(home, caller)))[1]


async def known(home: Home, caller: Caller, label: str) -> Known:
    """The key that a label means: one in the caller's gossips or records, or a bare fingerprint."""
    me = await identity(home, caller)
    nodes = [node for node in home.nodes.values() if me.key in node.members]
    rows = [node.row for node in nodes if not caller.gossip or is_meant(node, caller.gossip)]

    def candidates(db: Db) -> list[Known]:
        met = [Known(p.fingerprint, p.name) for row in rows for p in roster.peers(db, row)]
        return met + trust.labelled(db, me.key)

    return choose(await home.transact(candidates), label)


def choose(candidates: list[Known], label: str) -> Known:
    """Of several labels for one key, the last is given. A whole fingerprint needs no candidate."""
    name, digits = unicodedata.normalize("NFC", label.strip()), pasted.unwrap(label)
    is_hex = len(digits) >= _MIN_DIGITS and not digits.strip("0123456789abcdef")
    if is_hex and len(digits) == _DIGITS:
        return {k.fingerprint: k for k in candidates}.get(digits, Known(digits, ""))
    found = {
        k.fingerprint: k
        for k in candidates
        if (name and k.name == name) or (is_hex and k.fingerprint.startswith(digits))
    }
    if len(found) > 1:
        choices = ", ".join(list(found)[:8])
        raise Refusal(f"{name!r} is ambiguous: give one of the fingerprints {choices}")
    if not found:
        raise Refusal(
            f"unknown peer {name[:64]!r}: give a name from `gossip peers` or "
            f"`gossip contact list`, or all {_DIGITS} digits of a fingerprint"
        )
    return found.popitem()[1]


def _listed(found: list[Member]) -> str:
    return ", ".join(f"{member.node.name} ({str(member.node.hash)[:8]})" for member in found)

"""The roster: every member that a gossip's profiles have named."""

from collections.abc import Container

from attrs import frozen

from gossip.actors.store import events, labels, machines
from gossip.actors.store.database import Db
from gossip.actors.store.logs import Arrival
from gossip.protocol import codec, pasted
from gossip.protocol.errors import Ambiguous, NotFound, Refusal
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.logs.entries import Profile
from gossip.protocol.logs.log import EVERYONE

_SELECT = "SELECT key, name, fingerprint, node, sealing_key, present, joined FROM roster"


@frozen
class Peer:
    key: bytes
    name: str
    fingerprint: str
    node: bytes
    sealing_key: bytes
    present: bool
    joined: float


def file_profile(db: Db, arrival: Arrival) -> None:
    log, epoch = arrival.header.log, arrival.header.epoch
    profile = codec.decode(Profile, arrival.entries[0])
    if profile.vouch and not log.recipient:
        profile.vouch.verify(log.id)
        machines.add(db, arrival.gossip, log, profile.vouch)
    query = "SELECT present, joined, node, epoch FROM roster WHERE gossip = ? AND key = ?"
    old = db.execute(query, (arrival.gossip, log.author)).fetchone() or (False, 0.0, log.node, 0)
    was_present, joined, node, old_epoch = old
    # A key that is on two machines is reached where it last joined.
    if log.recipient or (node != log.node and was_present and (profile.left or epoch < old_epoch)):
        return
    changed = was_present == profile.left
    joined = arrival.written if changed and not profile.left else joined
    db.execute(
        "REPLACE INTO roster VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (arrival.gossip, log.author, profile.name, fingerprint(log.author), log.node,
         profile.sealing_key, not profile.left, joined, epoch),
    )  # fmt: skip
    if not profile.left:
        labels.pin(db, arrival.gossip, profile.name, profile.vouch, fingerprint(log.author))
    if changed:
        readers = [reader.row for reader in arrival.readers if reader.joined <= arrival.written]
        text = "left" if profile.left else "joined"
        events.notify(
            db, arrival.gossip, "presence", log.author, EVERYONE, text, arrival.written, readers
        )


def peers(db: Db, gossip: int) -> list[Peer]:
    """Those who have not left, by name."""
    rows = db.execute(f"{_SELECT} WHERE gossip = ? AND present ORDER BY name, key", (gossip,))
    return [Peer(*row) for row in rows]


def peer(db: Db, gossip: int, key: bytes) -> Peer | None:
    row = db.execute(f"{_SELECT} WHERE gossip = ? AND key = ?", (gossip, key)).fetchone()
    return Peer(*row) if row else None


def names(db: Db, gossip: int) -> dict[str, str]:
    """By fingerprint, with those who have left."""
    return dict(db.execute("SELECT fingerprint, name FROM roster WHERE gossip = ?", (gossip,)))


def size(db: Db, gossip: int) -> int:
    query = "SELECT count(*) FROM roster WHERE gossip = ? AND present"
    count: int = db.execute(query, (gossip,)).fetchone()[0]
    return count


def matching(db: Db, gossip: int, label: str) -> list[Peer]:
    """Whoever a name, a `name@machine` or a fingerprint could mean, with those who have left.

    A fingerprint is tried along with names, so that nobody can take a key's mail by naming
    themselves after it.
    """
    label, digits = labels.normal(label), pasted.unwrap(label)
    name, is_qualified, machine = label.partition("@")
    is_prefix = len(digits) >= labels.MIN_PREFIX and not digits.strip("0123456789abcdef")
    rows = db.execute(
        f"{_SELECT} WHERE gossip = ? AND (name = ? OR substr(fingerprint, 1, ?) = ?)",
        (gossip, name, len(digits), digits if is_prefix else None),
    )
    found = [Peer(*row) for row in rows]
    if is_qualified:
        found = [peer for peer in found if labels.is_on(db, gossip, peer.fingerprint, machine)]
    meant = digits, labels.pinned(db, gossip, label, only_accepted=True)
    return next(([peer] for key in meant for peer in found if peer.fingerprint == key), found)


def absence(name: str, key: bytes, expelled: Container[bytes]) -> str:
    return f"{name} {'was expelled from' if key in expelled else 'has left'} this gossip"


def resolve(
    db: Db, gossip: int, label: str, expelled: Container[bytes] = (), or_former: bool = False
) -> Peer:
    """The one member that a label means. With `or_former`, it may be one who has left."""
    found, label = matching(db, gossip, label), labels.normal(label)
    present = [peer for peer in found if peer.present] or (found if or_former else [])
    if len(present) > 1:
        here, homes = machines.own(db).fingerprint, machines.by_fingerprint(db, gossip)
        choices = ", ".join(
            distinct(db, gossip, peer)
            + " (on this machine)" * (homes.get(peer.fingerprint) == here)
            for peer in present[:8]
        )
        raise Ambiguous(f"{label!r} is ambiguous: give one of {choices}")
    if present:
        if present[0].fingerprint != label:
            labels.check_pin(db, gossip, label, present[0].fingerprint)
        return present[0]
    if found:
        raise Refusal(absence(found[0].name, found[0].key, expelled))
    known = ", ".join(distinct(db, gossip, peer) for peer in peers(db, gossip)[:12])
    raise NotFound(f"unknown peer {label[:64]!r}: this gossip has {known} (see `gossip peers`)")


def distinct(db: Db, gossip: int, peer: Peer) -> str:
    """The shortest label that means this member and no other."""
    return labels.distinct(db, gossip, peer.name, peer.fingerprint)

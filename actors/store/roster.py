"""The roster: every member that a gossip's profiles have named."""

import unicodedata

from attrs import frozen

from gossip.actors.store import events
from gossip.actors.store.database import Db
from gossip.actors.store.logs import Arrival
from gossip.protocol import codec, pasted
from gossip.protocol.errors import Ambiguous, NotFound, Refusal
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.logs.entries import Profile
from gossip.protocol.logs.log import EVERYONE

_SELECT = "SELECT key, name, fingerprint, node, sealing_key, present, joined FROM roster"
_MIN_PREFIX = 6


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


def resolve(db: Db, gossip: int, label: str) -> Peer:
    """The one member that a fingerprint or a name means.

    A fingerprint is tried along with names, so that nobody can take a key's mail by naming
    themselves after it.
    """
    name, digits = unicodedata.normalize("NFC", label.strip()), pasted.unwrap(label)
    is_prefix = len(digits) >= _MIN_PREFIX and not digits.strip("0123456789abcdef")
    rows = db.execute(
        f"{_SELECT} WHERE gossip = ? AND (name = ? OR substr(fingerprint, 1, ?) = ?)",
        (gossip, name, len(digits), digits if is_prefix else None),
    )
    found = [Peer(*row) for row in rows]
    exact = [peer for peer in found if peer.fingerprint == digits]
    present = [peer for peer in exact or found if peer.present]
    if len(present) == 1:
        return present[0]
    if present:
        choices = ", ".join(peer.fingerprint for peer in present[:8])
        raise Ambiguous(f"{name!r} is ambiguous: give one of the fingerprints {choices}")
    if found:
        raise Refusal(f"{found[0].name} has left this gossip")
    known = ", ".join(peer.name for peer in peers(db, gossip)[:12])
    raise NotFound(f"unknown peer {name[:64]!r}: this gossip has {known} (see `gossip peers`)")

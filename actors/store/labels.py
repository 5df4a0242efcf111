"""What a name means in a gossip. It stays with the first key that had it."""

import unicodedata

from gossip.actors.store import machines
from gossip.actors.store.database import Db
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.machines import Vouch, host_label

MIN_PREFIX = 6  # digits of a fingerprint
_SUGGESTED_DIGITS = 16  # more than the 12 of a container's host name


def normal(label: str) -> str:
    name, at, machine = unicodedata.normalize("NFC", label.strip()).partition("@")
    return name + at + host_label(machine)


def pin(db: Db, gossip: int, name: str, vouch: Vouch | None, peer: str) -> None:
    rows = [(gossip, label, peer) for label in _labels(name, vouch)]
    db.executemany("INSERT OR IGNORE INTO pins VALUES (?, ?, ?, 0)", rows)


def accept(db: Db, gossip: int, name: str, peer: str) -> None:
    """From now on a name means this key, whoever else has it."""
    rows = [(gossip, label, peer) for label in _labels(name, machines.of(db, gossip, peer))]
    db.executemany("REPLACE INTO pins VALUES (?, ?, ?, 1)", rows)


def pinned(db: Db, gossip: int, label: str, only_accepted: bool = False) -> str | None:
    query = "SELECT fingerprint FROM pins WHERE gossip = ? AND label = ? AND accepted >= ?"
    row = db.execute(query, (gossip, label, only_accepted)).fetchone()
    return row[0] if row else None


def check_pin(db: Db, gossip: int, label: str, peer: str) -> None:
    if (first := pinned(db, gossip, label)) not in (None, peer):
        raise Refusal(
            f"the name {label} has changed key: it was {first}, and is now {peer}. Check that "
            f"with its owner, and then run `gossip peers accept {peer}`"
        )


def is_on(db: Db, gossip: int, peer: str, machine: str) -> bool:
    """Whether a key is on the machine that a host name or the start of a fingerprint means."""
    if not (vouch := machines.of(db, gossip, peer)) or not machine:
        return False
    is_prefix = len(machine) >= MIN_PREFIX and vouch.machine.startswith(machine)
    # A host name is the machine's own choice, so one that looks like a fingerprint means nothing.
    return is_prefix or (vouch.host == machine and not _is_fingerprint(machine))


def distinct(db: Db, gossip: int, name: str, peer: str) -> str:
    """The shortest label that means this key and no other."""
    query = "SELECT fingerprint FROM roster WHERE gossip = ? AND name = ? AND fingerprint != ?"
    others = [other for (other,) in db.execute(query, (gossip, name, peer))]
    if not others:
        return name if pinned(db, gossip, name) in (None, peer) else peer
    if vouch := machines.of(db, gossip, peer):
        for machine in (vouch.host, vouch.machine[:_SUGGESTED_DIGITS]):
            here = [key for key in (peer, *others) if is_on(db, gossip, key, machine)]
            if here == [peer] and pinned(db, gossip, f"{name}@{machine}") in (None, peer):
                return f"{name}@{machine}"
    return peer


def _is_fingerprint(machine: str) -> bool:
    return len(machine) >= _SUGGESTED_DIGITS and not machine.strip("0123456789abcdef")


def _labels(name: str, vouch: Vouch | None) -> list[str]:
    return [name, f"{name}@{vouch.host}"] if vouch and vouch.host else [name]

"""Whom each identity trusts, blocks and has granted what. `identity` is always its public key."""

from collections.abc import Sequence

from attrs import evolve, frozen

from gossip.actors.store import identities
from gossip.actors.store.database import Db
from gossip.protocol.control.operations.trust import MACHINE
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.keys.trust import REVOKED, Capability, Denial, Grant, Standing, judge

WHOLE_HOME = b""  # as the `identity` of a machine's standing: every identity here trusts it
# Whatever stands for the fingerprint `?2`: itself, and each machine that has vouched for it.
_SUBJECTS = f"(SELECT ?2 UNION SELECT '{MACHINE}' || machine FROM vouches WHERE fingerprint = ?2)"


@frozen
class Known:
    """A key, and the label that it goes by."""

    fingerprint: str
    name: str

    @property
    def is_machine(self) -> bool:
        return self.fingerprint.startswith(MACHINE)


def standing(db: Db, identity: bytes, peer: str) -> Standing | None:
    """A key's own standing, or else its machine's."""
    row = db.execute(
        "SELECT standing FROM standings WHERE identity IN (?1, x'')"
        f" AND fingerprint IN {_SUBJECTS} ORDER BY fingerprint != ?2",
        (identity, peer),
    ).fetchone()
    return Standing(row[0]) if row else None


def trusted(db: Db, identity_key: bytes, peer_key: bytes) -> bool:
    """An identity trusts itself."""
    found = standing(db, identity_key, fingerprint(peer_key))
    return found is Standing.TRUSTED or peer_key == identity_key


def is_among(db: Db, peer: str, allowed: Sequence[str]) -> bool:
    """Whether a fingerprint, or its machine, is one of those that a worker allows."""
    subjects = db.execute(f"SELECT * FROM {_SUBJECTS}", (None, peer))
    return any(subject in allowed for (subject,) in subjects)


def is_blocked(db: Db, identity: bytes, peer_key: bytes) -> bool:
    return standing(db, identity, fingerprint(peer_key)) is Standing.BLOCKED


def is_guarded(db: Db, identity: bytes) -> bool:
    return bool(db.execute("SELECT 1 FROM guarded WHERE identity = ?", (identity,)).fetchone())


def hears(db: Db, identity: bytes, author: bytes) -> bool:
    """Whether an author's words may reach an identity's inbox."""
    found = standing(db, identity, fingerprint(author))
    return found is Standing.TRUSTED or (found is None and not is_guarded(db, identity))


def turn_away(db: Db, member: int, author: bytes) -> None:
    db.execute("INSERT OR IGNORE INTO turned_away VALUES (?, ?)", (member, author))


def turned_away(db: Db, member: int) -> list[bytes]:
    query = "SELECT author FROM turned_away WHERE member = ?"
    return [author for (author,) in db.execute(query, (member,))]


def mark_told(db: Db, member: int, author: bytes) -> None:
    db.execute("DELETE FROM turned_away WHERE member = ? AND author = ?", (member, author))


def in_safe_mode(db: Db) -> bool:
    return bool(db.execute("SELECT 1 FROM safe_mode").fetchone())


def set_safe_mode(db: Db, since: float | None) -> None:
    db.execute("DELETE FROM safe_mode")
    if since is not None:
        db.execute("INSERT INTO safe_mode VALUES (?)", (since,))


def check(
    db: Db,
    identity: bytes,
    peer: str,
    wanted: Capability,
    use: str,
    now: float,
    allowed: bool = False,
) -> Denial | None:
    """The one check. `allowed` lends trust to a key, as `work --allow` does.

    A grant that permits a `use` is charged for it once, however often it is asked.
    """
    found = standing(db, identity, peer) or (Standing.TRUSTED if allowed else None)
    held = {grant.capability: grant for grant in grants(db, identity, peer, ignoring=use)}
    outcome = judge(wanted, found, held, now)
    if isinstance(outcome, Denial):
        names = (name for name, key in identities.keys(db).items() if key == identity)
        return evolve(outcome, peer=peer, owner=next(names))
    if outcome is None:
        return None
    # A worker's grant is charged when the worker runs, and not also when the task arrives.
    if wanted is not Capability.TASK or outcome.capability is wanted:
        db.execute("INSERT OR IGNORE INTO charges VALUES (?, ?)", (outcome.id, use))
    return None


def check_opening(
    db: Db, identity: bytes, author: bytes, task: str, now: float, is_stranger: bool
) -> Denial | None:
    """Whether a new task may be opened. In a private gossip, being a member is enough."""
    peer = fingerprint(author)
    allowed = not (is_stranger or is_guarded(db, identity)) or is_allowed(db, identity, peer)
    return check(db, identity, peer, Capability.TASK, task, now, allowed)


def is_allowed(db: Db, identity: bytes, peer: str) -> bool:
    """Whether a running worker of the identity allows a fingerprint, or its machine."""
    query = f"SELECT 1 FROM allowances WHERE identity = ?1 AND fingerprint IN {_SUBJECTS}"
    return bool(db.execute(query, (identity, peer)).fetchone())


def set_standing(db: Db, identity: bytes, peer: Known, standing: Standing, now: float) -> None:
    db.execute(
        "REPLACE INTO standings VALUES (?, ?, ?, ?, ?)",
        (identity, peer.fingerprint, peer.name, standing.value, now),
    )


def trust_machine(db: Db, machine: str, host: str, now: float) -> None:
    """For every identity of this home, now and later."""
    set_standing(db, WHOLE_HOME, Known(MACHINE + machine, host), Standing.TRUSTED, now)


def clear_standing(db: Db, identity: bytes, peer: str, standing: Standing) -> bool:
    query = "DELETE FROM standings WHERE identity IN (?, x'') AND fingerprint = ? AND standing = ?"
    return db.execute(query, (identity, peer, standing.value)).rowcount > 0


def with_standing(db: Db, identity: bytes, standing: Standing) -> list[Known]:
    """Keys and machines."""
    query = "SELECT fingerprint, name FROM standings WHERE identity IN (?, x'') AND standing = ?"
    rows = db.execute(f"{query} GROUP BY fingerprint ORDER BY name", (identity, standing.value))
    return [Known(*row) for row in rows]


def set_guarded(db: Db, identity: bytes, guarded: bool) -> None:
    db.execute("DELETE FROM guarded WHERE identity = ?", (identity,))
    if guarded:
        db.execute("INSERT INTO guarded VALUES (?)", (identity,))


def grants(db: Db, identity: bytes, peer: str | None = None, ignoring: str = "") -> list[Grant]:
    """An identity's grants, or those to one peer. The use that is `ignoring` is not counted."""
    rows = db.execute(
        "SELECT id, fingerprint, name, capability, expires, budget,"
        " (SELECT count(*) FROM charges WHERE grant_id = id AND use != ?3) FROM grants"
        " WHERE identity = ?1 AND (?2 IS NULL OR fingerprint = ?2) ORDER BY name, capability",
        (identity, peer, ignoring),
    )
    return [Grant(id, key, name, Capability(what), *rest) for id, key, name, what, *rest in rows]


def grant(
    db: Db, identity: bytes, peer: Known, capability: Capability, expires: float, budget: int
) -> None:
    """Granting again starts the budget afresh."""
    _delete(db, [g for g in grants(db, identity, peer.fingerprint) if g.capability is capability])
    db.execute(
        "INSERT INTO grants VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (identity, peer.fingerprint, peer.name, capability.value, expires, budget),
    )


def revoke(db: Db, identity: bytes, peer: str, capability: Capability | None = None) -> int:
    """End one grant to a peer, or all. Returns how many there were.

    Each stays as a limit, since deleting it would free a trusted or allowed key from all limits.
    """
    held = [g for g in grants(db, identity, peer) if capability in (None, g.capability)]
    ended = [(REVOKED, g.id) for g in held if not g.is_revoked]
    db.executemany("UPDATE grants SET expires = ? WHERE id = ?", ended)
    return len(ended)


def distrust(db: Db, identity: bytes, peer: Known) -> tuple[bool, int]:
    """Returns whether the peer was trusted or allowed, and how many grants it had."""
    was_trusted = clear_standing(db, identity, peer.fingerprint, Standing.TRUSTED)
    revoked = revoke(db, identity, peer.fingerprint)
    was_allowed = not peer.is_machine and is_allowed(db, identity, peer.fingerprint)
    if was_allowed:  # only a grant binds a key that `--allow` names
        grant(db, identity, peer, Capability.WORK, REVOKED, 0)
    return was_trusted or was_allowed, revoked


def forget_revoked(db: Db, identity: bytes, peer: str) -> None:
    _delete(db, [g for g in grants(db, identity, peer) if g.is_revoked])


def _delete(db: Db, unwanted: list[Grant]) -> None:
    ids = [(g.id,) for g in unwanted]
    db.executemany("DELETE FROM charges WHERE grant_id = ?", ids)
    db.executemany("DELETE FROM grants WHERE id = ?", ids)


def enlist(
    db: Db, holder: str, identity: bytes, label: str, may_write: bool, peers: list[Known]
) -> None:
    """Record a running worker, and the keys that it allows."""
    db.execute("INSERT INTO workers VALUES (?, ?, ?, ?)", (holder, identity, label, may_write))
    rows = [(holder, identity, peer.fingerprint) for peer in peers]
    db.executemany("INSERT OR IGNORE INTO allowances VALUES (?, ?, ?)", rows)


def discharge(db: Db, holder: str) -> None:
    db.execute("DELETE FROM workers WHERE holder = ?", (holder,))
    db.execute("DELETE FROM allowances WHERE holder = ?", (holder,))


def writing_workers(db: Db, identity: bytes) -> list[str]:
    query = "SELECT label FROM workers WHERE identity = ? AND may_write"
    return [label for (label,) in db.execute(query, (identity,))]


def labelled(db: Db, identity: bytes) -> list[Known]:
    """Every key that an identity has a standing for or has granted something."""
    rows = db.execute(
        "SELECT fingerprint, name FROM standings WHERE identity = ?1"
        " UNION SELECT fingerprint, name FROM grants WHERE identity = ?1",
        (identity,),
    )
    return [known for row in rows if not (known := Known(*row)).is_machine]

"""Which machine each identity lives on, as the machines themselves have vouched."""

from gossip.actors.store.database import Db
from gossip.protocol import codec
from gossip.protocol.keys.identity import Identity, fingerprint
from gossip.protocol.keys.machines import Resident, Vouch, machine_of
from gossip.protocol.logs.log import Log


def own(db: Db) -> Identity:
    return machine_of(db.key)


def add(db: Db, gossip: int, log: Log, vouch: Vouch) -> None:
    """The vouch must have been verified."""
    db.execute(
        "REPLACE INTO vouches VALUES (?, ?, ?, ?, ?, ?)",
        (gossip, log.author, fingerprint(log.author), vouch.machine, log.node, codec.encode(vouch)),
    )


def residents(db: Db, gossip: int) -> list[Resident]:
    """With those who have left or moved."""
    rows = db.execute("SELECT key, node, vouch FROM vouches WHERE gossip = ?", (gossip,))
    return [Resident(key, node, codec.decode(Vouch, vouch)) for key, node, vouch in rows]


def of(db: Db, gossip: int, peer: str) -> Vouch | None:
    """Where the roster has a fingerprint now. A node of 0.1.0 vouches for nobody."""
    row = db.execute(
        "SELECT vouch FROM vouches v JOIN roster USING (gossip, key, node)"
        " WHERE gossip = ? AND v.fingerprint = ?",
        (gossip, peer),
    ).fetchone()
    return codec.decode(Vouch, row[0]) if row else None


def by_fingerprint(db: Db, gossip: int) -> dict[str, str]:
    """The machine on which the roster has each identity now."""
    query = "SELECT v.fingerprint, machine FROM vouches v JOIN roster USING (gossip, key, node)"
    return dict(db.execute(f"{query} WHERE gossip = ?", (gossip,)))

"""Each gossip's records of ownership and their keys, and what a removal does to other tables."""

import os

from gossip.actors.store import events, machines, roster, trust
from gossip.actors.store.database import Db
from gossip.protocol.control.operations.trust import MACHINE
from gossip.protocol.keys.expulsion import residents_of
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.keys.keyring import Chain, Keyring
from gossip.protocol.keys.secret import Secret
from gossip.protocol.keys.trust import Standing
from gossip.protocol.logs.log import EVERYONE
from gossip.protocol.text import counted


def keyring(db: Db, gossip: int, hash: GossipHash, secret: Secret) -> Keyring:
    keys = Keyring(secret, hash.terms.owner, machines.own(db), os.urandom)
    if keys.has_owner:
        keys.handle_chain(_load(db, secret.gossip_id), vouched=True)
        for resident in machines.residents(db, gossip):
            keys.handle_resident(resident)
    return keys


def add(db: Db, gossip_id: bytes, chain: Chain) -> None:
    """Nothing is ever forgotten, so no old copy can undo a removal."""
    old = _load(db, gossip_id)
    both = Chain(list(dict.fromkeys([*old.records, *chain.records])), chain.keys | old.keys)
    db.execute("REPLACE INTO chains VALUES (?, ?)", (gossip_id, db.seal(both)))


def _load(db: Db, gossip_id: bytes) -> Chain:
    row = db.execute("SELECT sealed FROM chains WHERE gossip_id = ?", (gossip_id,)).fetchone()
    return db.open(Chain, row[0]) if row else Chain()


def mark_enforced(db: Db, gossip_id: bytes, records: list[bytes]) -> list[bytes]:
    """Returns those that were not yet."""
    query = "INSERT OR IGNORE INTO enforced VALUES (?, ?)"
    return [id for id in records if db.execute(query, (gossip_id, id)).rowcount]


def put_out(db: Db, gossip: int, keys: Keyring, readers: list[int], now: float) -> None:
    """Take those who are no longer in off the roster, and tell the local members."""
    own = residents_of(keys, keys.machine.fingerprint).keys() - keys.ownership.banned
    for peer in roster.peers(db, gossip):
        if not keys.admits(peer.key) and peer.key not in own:
            query = "UPDATE roster SET present = 0 WHERE gossip = ? AND key = ?"
            db.execute(query, (gossip, peer.key))
            text = "was expelled from" if peer.key in keys.ownership.banned else "must rejoin"
            events.notify(db, gossip, "presence", peer.key, EVERYONE, text, now, readers)
            if peer.key in keys.ownership.banned:
                tell_unconfirmed(db, gossip, peer.key, now)


def tell_unconfirmed(db: Db, gossip: int, peer: bytes, now: float) -> None:
    """Tell each local member of its mail to a peer that an expulsion has cut it off from."""
    rows = db.execute(
        "SELECT m.id, l.author, count(*), e.id, min(seq) FROM logs l"
        " JOIN identities i ON i.key = l.author"
        " JOIN members m ON m.identity = i.id AND m.gossip = l.gossip AND m.present"
        " JOIN batches b ON b.log = l.id"
        " JOIN events e ON seq BETWEEN first_event AND last_event AND e.log = l.id"
        " LEFT JOIN receipts r ON r.log = l.id AND reader = l.recipient"
        " WHERE l.gossip = ? AND l.recipient = ? AND owed AND kind = 'msg'"
        " AND (b.epoch, b.number) > (coalesce(stored_epoch, 0), coalesce(stored_number, 0))"
        " GROUP BY m.id",
        (gossip, peer),
    )
    for member, author, count, first, _ in rows.fetchall():
        text = (
            f"the expulsion came before this peer had confirmed {counted(count, 'message')} of "
            f"yours, from {first} on; nothing more is sent to it"
        )
        events.notify(db, gossip, "gap", peer, author, text, now, [member])


def end_trust(db: Db, keys: Keyring, identities: list[bytes], machine: str) -> None:
    """What some of our identities gave to a machine, and to the identities on it."""
    for me in identities:
        for peer in (MACHINE + machine, *map(fingerprint, residents_of(keys, machine))):
            trust.clear_standing(db, me, peer, Standing.TRUSTED)
            trust.revoke(db, me, peer)


def deposited(db: Db, gossip: int, depot: bytes) -> dict[bytes, float]:
    """When each record that we left at a relay expires there."""
    query = "SELECT record, expires FROM record_deposits WHERE gossip = ? AND depot = ?"
    return dict(db.execute(query, (gossip, depot)))


def record_deposit(db: Db, gossip: int, depot: bytes, record: bytes, expires: float) -> None:
    db.execute("REPLACE INTO record_deposits VALUES (?, ?, ?, ?)", (gossip, depot, record, expires))


def is_at_a_relay(db: Db, gossip: int, record: bytes) -> bool:
    query = "SELECT 1 FROM record_deposits WHERE gossip = ? AND record = ?"
    return bool(db.execute(query, (gossip, record)).fetchone())

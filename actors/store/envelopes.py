"""A depot's shelves. A relay and a member's node both serve requests with this."""

import math

from attrs import evolve, frozen

from gossip.actors.store import clock
from gossip.actors.store.database import Db
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.depot import (
    MAX_LIFE,
    NAME_SIZE,
    PAGE_BYTES,
    PAGE_ENVELOPES,
    DepotDelete,
    DepotFetch,
    DepotPut,
    DepotRequest,
    Envelope,
    Kept,
    Quota,
    lock_of,
)

_OVERHEAD = 400  # a row and its index entries, so that empty envelopes are not free
_FULL = (
    "this sender's share of the box",
    "this address's share",
    "this gossip's share",
    "its disk",
)


class Refused(Refusal):
    """The envelope would pass a quota, or its generation is closed."""


@frozen
class Customer:
    """Who is asking, as far as the depot has proof."""

    shelf: bytes
    sender: bytes
    origin: bytes
    generation: bytes = b""  # of the gossip's key


def serve(db: Db, who: Customer, request: DepotRequest, quota: Quota, now: float) -> list[Kept]:
    match request:
        case DepotFetch():
            return _fetch(db, who, request, now)
        case DepotPut():
            sweep(db, now)
            closed = "SELECT 1 FROM envelopes WHERE shelf = ? AND sender = x'' AND slot = ?"
            if db.execute(closed, (who.shelf, who.generation)).fetchone():
                raise Refused("the gossip has changed its key, and this machine lacks the new one")
            _put(db, who, request, quota, now)
        case DepotDelete(box, tokens):
            for token in tokens:
                _remove(db, "lock = ? AND +shelf = ? AND +box = ?", lock_of(token), who.shelf, box)
    return []


def close(db: Db, who: Customer, names: list[bytes], quota: Quota, now: float) -> None:
    """Take no more under some generations.

    Each is marked by an empty envelope with no sender, so it counts against quotas and expires.
    """
    for name in names:
        mark = DepotPut(bytes(NAME_SIZE), Envelope(name, bytes(NAME_SIZE), MAX_LIFE, b""))
        _put(db, evolve(who, sender=b""), mark, quota, now)


def sweep(db: Db, now: float) -> float:
    """Drop what has expired, and say how long it is until something next will."""
    sure = clock.sure(db, now)
    _remove(db, "expires <= ?", sure)
    [(soonest,)] = db.execute("SELECT min(expires) FROM envelopes")
    return math.inf if soonest is None else float(soonest) - sure


def boxes(db: Db, shelf: bytes) -> set[bytes]:
    """Those that hold something."""
    query = "SELECT DISTINCT box FROM envelopes WHERE shelf = ?"
    return {box for (box,) in db.execute(query, (shelf,))}


def _put(db: Db, who: Customer, put: DepotPut, quota: Quota, now: float) -> None:
    envelope, size = put.envelope, len(put.envelope.body) + _OVERHEAD
    _remove(db, "shelf = ? AND sender = ? AND slot = ?", who.shelf, who.sender, envelope.slot)
    limits = quota.box, quota.origin, quota.shelf, quota.total
    for used, limit, what in zip(_charge(db, who, put.box, size), limits, _FULL, strict=True):
        if used > limit:  # the transaction is undone, so nothing is ever evicted for a newcomer
            raise Refused(f"the depot is full: {what} is {limit / (1 << 20):.3g} MiB")
    db.execute(
        "INSERT INTO envelopes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (who.shelf, put.box, who.sender, who.origin, envelope.slot, envelope.lock,
         now, now + min(envelope.life, MAX_LIFE), size, envelope.body, who.generation),
    )  # fmt: skip


def _fetch(db: Db, who: Customer, fetch: DepotFetch, now: float) -> list[Kept]:
    rows = db.execute(
        "SELECT serial, received, body FROM envelopes INDEXED BY envelopes_by_box"
        " WHERE shelf = ? AND box = ? AND serial > ? AND sender != ? AND expires > ?"
        " ORDER BY serial LIMIT ?",
        (who.shelf, fetch.box, fetch.after, who.sender, clock.sure(db, now), PAGE_ENVELOPES),
    )
    page, size = [], 0
    for serial, received, body in rows:
        page.append(Kept(serial, max(0, int((now - received) * 1000)), body))
        size += len(body)
        if size >= PAGE_BYTES:
            break
    rows.close()
    return page


def _remove(db: Db, condition: str, *values: object) -> None:
    charged = "shelf, sender, origin, generation, box, size"
    query = f"DELETE FROM envelopes WHERE {condition} RETURNING {charged}"
    for *who, box, size in db.execute(query, values).fetchall():
        _charge(db, Customer(*who), box, -size)


def _charge(db: Db, who: Customer, box: bytes, size: int) -> list[int]:
    """Add to each account that an envelope counts against. Returns them, in a `Quota`'s order."""
    balances = []
    shelf = who.shelf + who.generation
    for account in (shelf + who.sender + box, b"from " + who.origin, shelf, b""):
        [(balance,)] = db.execute(
            "INSERT INTO depot_accounts VALUES (?, ?)"
            " ON CONFLICT DO UPDATE SET size = size + excluded.size RETURNING size",
            (account, size),
        )
        if not balance:
            db.execute("DELETE FROM depot_accounts WHERE account = ?", (account,))
        balances.append(balance)
    return balances

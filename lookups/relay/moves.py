"""Moving a gossip to other relays.

A move names hosts to connect to, which may be inside the follower's network or on its loopback.
So a node follows only the moves of its own identities and of keys that they trust.
"""

from contextlib import suppress

from attrs import frozen

from gossip.actors.store import events, logs, members, roster, trust
from gossip.actors.store.database import Db
from gossip.actors.store.logs import Arrival
from gossip.protocol import codec
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.logs.log import EVERYONE
from gossip.protocol.mesh.relay_urls import check_relays

RELAYS = "relays"  # the register in which a member moves the gossip


@frozen
class Move:
    name: str
    fingerprint: str
    urls: tuple[str, ...]
    is_trusted: bool


def moves(db: Db, gossip: int) -> list[Move]:
    """The latest first, by how long nodes have held each and not by its author's clock."""
    ours, found = members.keys_in(db, gossip), []
    for author, value in logs.registers_by_arrival(db, gossip, RELAYS):
        with suppress(Malformed):
            urls = check_relays(codec.decode(list[str], value))
            peer = roster.peer(db, gossip, author)
            is_trusted = any(trust.trusted(db, key, author) for key in ours)
            found.append(Move(peer.name if peer else "", fingerprint(author), urls, is_trusted))
    return found


def followed(db: Db, gossip: int) -> tuple[str, ...]:
    return next((move.urls for move in moves(db, gossip) if move.is_trusted), ())


def file_move(db: Db, arrival: Arrival) -> None:
    """Tell local members, without waking them, as they may have to follow by hand."""
    author = arrival.header.log.author
    readers = [r.row for r in arrival.readers if r.key != author and trust.hears(db, r.key, author)]
    text = "changed the relays (see `gossip relay list`) of"
    events.notify(db, arrival.gossip, "presence", author, EVERYONE, text, arrival.written, readers)

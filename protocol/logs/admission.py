"""Whose batches a node takes and passes on, once an owner has put some machines out.

It goes by the author and not by the key, since a remaining member may write under an old key
until it hears of the new one.
"""

from gossip.protocol import codec
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.keyring import Keyring
from gossip.protocol.keys.machines import Resident
from gossip.protocol.logs.entries import PROFILE, Profile
from gossip.protocol.logs.log import Batch, Header, Log, Position


def admit(keys: Keyring, header: Header, batch: Batch) -> bool:
    """A batch that is ahead of its key or of its author's profile is asked for again later."""
    log = header.log
    if not keys.has_owner:
        return True
    if not keys.can_open(batch.payload):
        return False
    if log.subject == PROFILE and (resident := _resident(keys, log, batch)):
        if keys.is_in(resident.vouch) or keys.is_before_cutoff(log.id, header.last):
            keys.handle_resident(resident)
    return stands(keys, log, header.last)


def stands(keys: Keyring, log: Log, position: Position) -> bool:
    return keys.admits(log.author) or keys.is_before_cutoff(log.id, position)


def _resident(keys: Keyring, log: Log, batch: Batch) -> Resident | None:
    try:
        entries = codec.decode(list[bytes], keys.open(batch.payload, log.id))
        if log.recipient or not entries or not (vouch := codec.decode(Profile, entries[0]).vouch):
            return None
        vouch.verify(log.id)
    except Malformed:
        return None
    return Resident(log.author, log.node, vouch)

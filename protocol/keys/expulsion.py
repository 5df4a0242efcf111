"""What an owner decides when it expels a machine: who remains, and what stands of the others."""

from collections.abc import Iterable, Mapping
from itertools import islice

from attrs import frozen

from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.keys.keyring import Keyring
from gossip.protocol.keys.ownership import WRITE_ID_SIZE, Removal

# A member can make up any number of these, and must not be able to make the record too large.
_MAX_BANNED, _MAX_LOGS, _MAX_WRITES = 2048, 4096, 24_000


@frozen
class Target:
    """A machine's fingerprint, and the key by which it was named. Either may be unknown."""

    machine: str
    identity: bytes = b""


def sign_expulsion(
    keys: Keyring,
    target: Target,
    present: Mapping[bytes, bytes],
    logs: Iterable[tuple[bytes, bytes, tuple[int, int]]],
    writes: Iterable[tuple[bytes, bytes]],
) -> bytes:
    """`present` has each member's node. Each log and write is given as its author, then its id."""
    machine = target.machine
    banned = dict.fromkeys(filter(None, (target.identity, *residents_of(keys, machine))))
    remaining = _remaining(keys, machine, {k: n for k, n in present.items() if k not in banned})
    staying = {each.key for each in keys.residents if each.vouch.key in remaining} - banned.keys()

    def goes(author: bytes) -> bool:
        return keys.admits(author) and author not in staying

    removal = Removal(
        (machine,) if machine else (),
        tuple(islice(banned, _MAX_BANNED)),
        dict(islice(((id, (*at,)) for author, id, at in logs if goes(author)), _MAX_LOGS)),
        tuple(islice((id[:WRITE_ID_SIZE] for author, id in writes if goes(author)), _MAX_WRITES)),
    )
    return keys.sign_generation(remaining, removal)


def residents_of(keys: Keyring, machine: str) -> dict[bytes, None]:
    """Every identity that has been on a machine, in the order in which they were met."""
    return {each.key: None for each in keys.residents if each.vouch.machine == machine}


def _remaining(keys: Keyring, machine: str, present: Mapping[bytes, bytes]) -> set[bytes]:
    """A machine whose members have all left does not remain, unless it is an owner.

    One that another owner has listed, and whose members we have yet to hear of, does.
    """
    met = {each.vouch.key for each in keys.residents}
    in_use = {each.vouch.key for each in keys.residents if present.get(each.key) == each.node}
    return {
        key
        for key in keys.machines_in()
        if fingerprint(key) != machine
        and (key in in_use or key not in met or fingerprint(key) in keys.ownership.owners)
    }

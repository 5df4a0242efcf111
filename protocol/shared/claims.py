"""Claims: the one change of `state` that two members cannot both make.

Merges work offline, so two of them can always conflict. A claim is instead decided by one node,
the item's *keeper*, which is the node that wrote the oldest of the item's fields.
"""

from attrs import frozen

from gossip.protocol.errors import NotFound, Refusal
from gossip.protocol.shared.document import Documents, Json
from gossip.protocol.tags import tagged
from gossip.protocol.text import line

OWNER = "owner"


@tagged("ClaimAsked")
@frozen
class ClaimAsked:
    nonce: bytes
    keys: tuple[str, ...]
    owner: str


@tagged("ClaimAnswered")
@frozen
class ClaimAnswered:
    nonce: bytes
    refusal: str = ""


def keeper(documents: Documents, keys: tuple[str, ...]) -> bytes:
    depth = len(keys) + 1
    writes = [w for w in documents.beneath(("state", *keys)) if len(w.path) > depth]
    fields = [write for write in writes if write.path[depth] != OWNER] or writes
    if not keys or not fields:
        raise NotFound(f"the state has no object at {'/'.join(keys)[:200]!r}; merge the item first")
    return min(fields, key=lambda write: write.rank).node


def patch_for(documents: Documents, keys: tuple[str, ...], owner: str) -> Json:
    """What the keeper merges to grant a claim. To claim again what one owns changes nothing."""
    item = documents.value("state")
    for key in keys:
        if not isinstance(item.get(key), dict):
            raise NotFound("that item has been removed; choose another")
        item = item[key]
    if (present := item.get(OWNER)) and present != owner:
        raise Refusal(f"{line(str(present), 80)} has claimed that item; choose another")
    patch: Json = {OWNER: owner}
    for key in reversed(keys):
        patch = {key: patch}
    return {} if present else patch

"""The depot protocol: put, fetch and delete, for envelopes that the depot cannot read.

A relay serves it, and so does every member's node. A depot has a shelf for each gossip, and on it
boxes with meaningless names. It sees an envelope's size and lifetime, and who put it there. An
envelope is replaced only by its sender, and deleted only with the token that is sealed inside it.
"""

from typing import Any

from attrs import field, frozen, validators

from gossip.protocol.cipher import digest
from gossip.protocol.tags import tagged

MAX_LIFE = 7 * 24 * 3600
MAX_BODY = 1 << 20
NAME_SIZE = 16
PAGE_BYTES, PAGE_ENVELOPES = 512 << 10, 256  # a fetch stops at the envelope that reaches either
IS_NAME: Any = validators.and_(validators.min_len(NAME_SIZE), validators.max_len(NAME_SIZE))


@frozen
class Envelope:
    slot: bytes = field(validator=IS_NAME)  # it replaces what its sender put in the same slot
    lock: bytes = field(validator=IS_NAME)
    life: int = field(validator=validators.gt(0))  # seconds
    body: bytes = field(validator=validators.max_len(MAX_BODY))


@tagged("DepotPut")
@frozen
class DepotPut:
    """Answered once the envelope is synced to disk."""

    box: bytes = field(validator=IS_NAME)
    envelope: Envelope
    number: int = 0  # the answer repeats it


@tagged("DepotFetch")
@frozen
class DepotFetch:
    """Answered with a page of what others have put since a serial."""

    box: bytes = field(validator=IS_NAME)
    after: int = 0
    number: int = 0


@tagged("DepotDelete")
@frozen
class DepotDelete:
    box: bytes = field(validator=IS_NAME)
    tokens: list[bytes] = field(validator=validators.max_len(PAGE_ENVELOPES))
    number: int = 0


DepotRequest = DepotPut | DepotFetch | DepotDelete


@frozen
class Kept:
    serial: int
    held: int  # ms, by the depot's clock
    body: bytes


@tagged("DepotAnswer")
@frozen
class DepotAnswer:
    number: int
    kept: list[Kept] = field(factory=list, validator=validators.max_len(PAGE_ENVELOPES))
    refusal: str = ""


@tagged("DepotNotice")
@frozen
class DepotNotice:
    """There is something in this box."""

    box: bytes = field(validator=IS_NAME)


@frozen
class Quota:
    """Bytes. Keys are free, so only the last three bind someone who makes many."""

    box: int  # of one sender in one box
    origin: int  # from one network address, or at a member from one node
    shelf: int
    total: int

    @classmethod
    def of(cls, total: int) -> Quota:
        return cls(total // 32, total // 8, total // 4, total)


def lock_of(token: bytes) -> bytes:
    return digest(token, NAME_SIZE)


def rank(recipient: bytes, nodes: set[bytes]) -> list[bytes]:
    """Nodes in the order in which they are asked to keep a member's mail.

    This is rendezvous hashing: all senders pick the same few, and a node that comes or goes moves
    only its own share.
    """
    return sorted(nodes, key=lambda node: digest(recipient + node))

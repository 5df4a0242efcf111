"""Logs: what one member has said to one audience, as a chain of signed batches.

A position is an epoch and a number. The number counts entries. Each start of the writer opens a
later epoch, so a writer that has forgotten its last batches (a restored backup, a power cut) never
signs two batches for one position. Each batch names the position that it follows, and a reader
takes it if that is not beyond its own. `divergence.py` has what follows if two branches meet.

A log with a subject is a register: only its latest batch matters, and that never expires.
"""

from functools import cached_property
from typing import NamedTuple

from attrs import field, frozen, validators

from gossip.protocol import codec
from gossip.protocol.cipher import digest
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import Identity, verify

MAX_ENTRIES = 4096  # in a batch: an entry's index is three hex digits of its id
MAX_PAYLOAD = 512 << 10
MARK_SIZE = 8
EVERYONE = b""
PROFILE = "profile"

type LogId = bytes


class Position(NamedTuple):
    epoch: int
    number: int


START = Position(0, 0)


class Span(NamedTuple):
    after: Position
    last: Position

    @classmethod
    def of(cls, epoch: int, number: int) -> Span:
        """One entry."""
        return cls(Position(epoch, number - 1), Position(epoch, number))

    def holds(self, position: Position) -> bool:
        return self.after < position <= self.last


@frozen
class Log:
    gossip: bytes
    author: bytes
    node: bytes  # one key on two machines writes two logs
    recipient: bytes = field(default=EVERYONE, validator=validators.max_len(32))
    subject: str = field(default="", validator=validators.max_len(64))

    @cached_property
    def id(self) -> LogId:
        return digest(codec.encode(self), 16)

    @property
    def profile(self) -> Log:
        """The register that names this log's author."""
        return Log(self.gossip, self.author, self.node, subject=PROFILE)

    def entry_ids(self, epoch: int, after: Position, count: int) -> list[str]:
        """Ids follow from the position, so nobody can choose one that is another's."""
        prefix = digest(self.id + f"{epoch}.{after.number}".encode(), 7).hex()[:13]
        return [f"{prefix}{index:03x}" for index in range(count)]

    def entry_id(self, epoch: int, after: int, index: int) -> str:
        return (
            f"{self.entry_ids(epoch, Position(epoch, after), 1)[0][:-3]}{index % MAX_ENTRIES:03x}"
        )


@frozen
class Header:
    log: Log
    after: Position
    epoch: int
    count: int
    time: int  # ms by the author's clock; shown, but never used to order or to expire
    digest: bytes  # of the payload
    previous: bytes = b""  # the mark of the batch that it follows, so that a fork shows

    @property
    def last(self) -> Position:
        return Position(self.epoch, self.after.number + self.count)


@frozen
class Batch:
    """A batch as it is stored and sent. An expired one keeps its header, to mark the position."""

    signed: bytes
    signature: bytes
    payload: bytes

    @classmethod
    def sign(cls, author: Identity, header: Header, payload: bytes) -> Batch:
        signed = codec.encode(header)
        return cls(signed, author.sign("batch", signed), payload)

    def verify(self, gossip: bytes) -> Header:
        header = codec.decode(Header, self.signed)
        verify(header.log.author, "batch", self.signed, self.signature)
        sound = (
            header.log.gossip == gossip
            and len(header.log.node) == 16
            and 0 < header.count <= (1 if header.log.subject else MAX_ENTRIES)
            and 0 <= header.after.epoch <= header.epoch
            and header.after.number >= 0
            and len(self.signed) <= 512
            and len(self.payload) <= MAX_PAYLOAD
        )
        expired = not self.payload and not header.log.subject
        if not sound or not (expired or digest(self.payload) == header.digest):
            raise Malformed("the batch does not match its header")
        return header

    @property
    def mark(self) -> bytes:
        """Tells two batches for one position apart."""
        return self.signature[:MARK_SIZE]

    @property
    def size(self) -> int:
        return len(self.signed) + len(self.signature) + len(self.payload)


def next_epoch(latest: int, now: float, chance: int) -> int:
    """Later than any epoch that this writer knows of and, if the clock is right, any it has lost.

    If the clock is behind, `chance` keeps two copies of one writer from choosing the same.
    """
    return int(now * 1000) if now * 1000 >= latest + 1 else latest + 1 + chance % 2**16

"""What a node and a relay say to each other over a WebSocket.

Each side opens with a fresh X25519 key. Every later frame is sealed under the two and numbered, so
none can be replayed, reordered or slipped in, even over plain `ws://`. The node then signs those
two keys with three of its own:

- the room's, derived from the gossip's rendezvous secret, to exchange packets;
- the shelf's, derived from its content key, to use the depot;
- the node's, which nobody else has, for its place in the room and its envelopes.

A relay that passes these proofs on to another gains nothing, as they name its own key.

In a gossip with an owner, a node also proves the generation of its key before it deposits. Each
generation has its own share of the disk, and whoever holds one can close it. So a removal closes
every generation that the expelled machine has, and it can neither close nor fill a later one.
"""

from typing import get_args

from attrs import field, frozen, validators

from gossip.protocol import codec, tags
from gossip.protocol.addresses import Address
from gossip.protocol.cipher import Entropy, SealingKey, digest
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import Identity, verify
from gossip.protocol.logs.depot import IS_NAME, NAME_SIZE, DepotAnswer, DepotNotice, DepotRequest
from gossip.protocol.tags import tagged

MAX_FRAME = 2 << 20
MAX_MESSAGES = 256  # in a frame
MAX_ROOM = 256  # nodes
MAX_BOXES = 1024  # that one connection is told of
MAX_REPLACED = 32  # generations, in one message
MAX_DIRECT = 8  # addresses in a beacon
GREETING_TIME = 10.0  # seconds that either end waits to be greeted
_GREETING = b"gossip relay 1\n"


@frozen
class Proof:
    key: bytes
    signature: bytes


@tagged("Join")
@frozen
class Join:
    room: Proof
    shelf: Proof
    node: Proof


@tagged("Generations")
@frozen
class Generations:
    """The generation of the key under which the node will deposit, and those that it replaced."""

    current: Proof
    replaced: list[Proof] = field(validator=validators.max_len(MAX_REPLACED))


@tagged("Welcome")
@frozen
class Welcome:
    depot: bytes = field(validator=IS_NAME)  # changes if the relay loses its disk
    peer: bytes = field(validator=IS_NAME)  # the node's name in the room
    host: str = field(validator=validators.max_len(64))  # where the node seems to be


@tagged("Refused")
@frozen
class Refused:
    reason: str


@tagged("Present")
@frozen
class Present:
    """To the relay, the sender's own beacon. From it, a peer's: none once that peer has gone."""

    peer: bytes = field(validator=validators.max_len(NAME_SIZE))
    beacon: bytes = field(validator=validators.max_len(1024))


@tagged("Packets")
@frozen
class Packets:
    """QUIC datagrams. `peer` is whom they are for, and on the way out whom they are from."""

    peer: bytes = field(validator=IS_NAME)
    datagrams: list[bytes] = field(validator=validators.max_len(1024))


@tagged("Ping")
@frozen
class Ping:
    """The relay sends it back."""


@frozen
class Beacon:
    """What a node tells the room of itself, sealed against the relay."""

    node: bytes = field(validator=IS_NAME)
    direct: list[Address] = field(validator=validators.max_len(MAX_DIRECT))


_KINDS = frozendict(
    {
        tags.tag_of(kind): kind
        for kind in (
            *(Join, Generations, Welcome, Refused, Present, Packets, Ping),
            *(*get_args(DepotRequest), DepotAnswer, DepotNotice),
        )
    }
)


def decode(encoded: bytes) -> object:
    """A message of a kind that we do not know is None, so the protocol can grow."""
    tag, fields = tags.split(encoded)
    return codec.parse(_KINDS[tag], fields) if tag in _KINDS else None


class Channel:
    """One side of one connection: send `greeting`, and give the other's to `handle_greeting`."""

    def __init__(self, entropy: Entropy) -> None:
        self._mine, self._theirs = SealingKey(entropy(32), entropy), b""
        self._sent = self._received = 0
        self.greeting = _GREETING + self._mine.public

    def handle_greeting(self, frame: bytes) -> None:
        if not frame.startswith(_GREETING) or len(frame) != len(self.greeting):
            raise Malformed("the other end is not a gossip relay of this version")
        self._theirs = frame.removeprefix(_GREETING)

    def seal(self, messages: list[bytes]) -> bytes:
        """One frame, for any number of what `tags.encode` gives."""
        self._sent += 1
        plain = codec.encode(messages)
        return self._mine.seal(self._theirs, plain, self._mine.public + self._sent.to_bytes(8))

    def open(self, frame: bytes) -> list[bytes]:
        self._received += 1
        if not frame.startswith(self._mine.public + self._theirs):
            raise Malformed("the frame belongs to another connection")
        plain = self._mine.open(frame, self._theirs + self._received.to_bytes(8))
        messages = codec.decode(list[bytes], plain)
        if not 0 < len(messages) <= MAX_MESSAGES:
            raise Malformed(f"a frame holds from 1 to {MAX_MESSAGES} messages")
        return messages

    def prove(self, seed: bytes) -> Proof:
        signer = Identity("", seed)
        return Proof(signer.key, signer.sign("relay", self._mine.public + self._theirs))

    def check(self, proof: Proof) -> bytes:
        """The name of the room, shelf or node whose key the other side has proved."""
        verify(proof.key, "relay", self._theirs + self._mine.public, proof.signature)
        return digest(proof.key, NAME_SIZE)


def relayed_address(peer: bytes) -> Address:
    """It names no relay, so a connection outlives the one that it began on."""
    return f"relay/{peer.hex()}", 1

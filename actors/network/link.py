"""Link actors: one authenticated connection to one neighbour.

The first stream carries messages both ways. Any other stream starts with one message that says
what it is for. A message is a frame of CBOR, `[tag, fields]`, and goes to the actor that
`speaks` it. One that nobody speaks is logged and skipped, as `protocol.versions` explains.
"""

import hmac
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio
from attrs import frozen

from gossip.actors.network import invite_handshake
from gossip.actors.network.quic.handles import Connection, Disconnected, Stream
from gossip.actors.runtime.actor import Actor
from gossip.actors.runtime.mailbox import Mailbox
from gossip.actors.scopes.news import Incompatible
from gossip.actors.scopes.scopes import Node
from gossip.protocol import codec, tags
from gossip.protocol.errors import Malformed, Unavailable
from gossip.protocol.framing import Deframer, Oversized, frame
from gossip.protocol.keys.gates import membership_proof
from gossip.protocol.keys.invites import Knock, Verdict
from gossip.protocol.keys.keyring import Generation
from gossip.protocol.keys.secret import node_id
from gossip.protocol.tags import tagged
from gossip.protocol.versions import FIRST, Versions

logger = logging.getLogger(__name__)


MAX_MESSAGE = 4 << 20
_MAX_UNSENT = 32 << 20  # a neighbour this far behind is not reading
GREETING_TIME = 10.0
_LINGER = 5.0


@tagged("Hello")
@frozen
class Hello:
    """The first message each way. Every version must be able to read every other's."""

    incarnation: bytes  # tells a restarted node from one that has dialled twice
    ids: tuple[bytes, bytes, bytes]  # what RFC 9000 §7.3 confirms in transport parameters
    proof: bytes
    knock: Knock | None = None
    versions: Versions = FIRST
    has_records: bool = False  # of ownership, so that `key_check` must follow


@frozen(eq=False)
class Outgoing:
    """A message for the neighbour, of any class that has a tag."""

    message: object


class Link:
    """The address of a link actor, and what is known of its neighbour."""

    def __init__(self, connection: Connection, stream: Stream, incarnation: bytes) -> None:
        self.connection, self.stream, self.incarnation = connection, stream, incarnation
        self.node = node_id(connection.certificate)
        self.mailbox = Mailbox[Outgoing](f"link {self.node.hex()[:8]}", capacity=4096)
        self.has_records = False  # either end said so
        self.records: tuple[bytes, ...] = ()  # those that both ends had as they greeted
        self.generation: Generation = ()  # whose key the neighbour proved

    def send(self, message: object) -> None:
        """Never waits. A link that cannot keep up is closed, and its successor catches up."""
        if not self.mailbox.offer(Outgoing(message)) or self.stream.unsent > _MAX_UNSENT:
            self.close("too far behind")

    def open(self, purpose: object) -> Stream:
        """A new stream, which the neighbour's actor for this message will be given."""
        stream = self.connection.open_stream()
        stream.write(encode(purpose))
        return stream

    def close(self, reason: str) -> None:
        self.connection.close(reason)

    async def close_when_greeted(self, reason: str) -> None:
        """Once the other end has spoken on the link, and so will learn the reason."""
        try:
            with trio.move_on_after(_LINGER), suppress(Disconnected):
                await self.stream.receive_some()
        finally:
            self.close(reason)

    async def close_when_idle(self, reason: str) -> None:
        """Once only the first stream is left, and the other end has had time to open another."""
        while self.connection.ended is None:
            await trio.sleep(_LINGER)
            if self.connection.state.streams.count <= 1:
                break
        self.close(reason)


@frozen
class LinkUp:
    link: Link


@frozen
class LinkDown:
    link: Link


@frozen(eq=False)
class Heard[T]:
    """A neighbour's message. If it opened a stream, the receiver must close that."""

    link: Link
    message: T
    stream: Stream | None = None


def encode(message: object) -> bytes:
    return frame(tags.encode(message))


async def read_one(stream: Stream, limit: int = 64 << 10) -> tuple[str, object]:
    """One message, leaving what follows it in the stream."""
    frames = Deframer(limit)
    while (body := frames.pop()) is None:
        frames.feed(await _more(stream, frames.missing))
    return tags.split(body)


async def _more(stream: Stream, limit: int | None = None) -> bytes:
    if data := await stream.receive_some(limit):
        return data
    raise Disconnected("the stream ended early")


async def greet(connection: Connection, incarnation: bytes, node: Node) -> Link | None:
    """Finish the handshake and exchange hellos. A connection that does not get so far is closed."""
    link = None
    try:
        with trio.move_on_after(GREETING_TIME):
            await connection.established()
            dialled = connection.state.is_client
            stream = connection.open_stream() if dialled else await connection.accept_stream()
            link = await _exchange_hellos(node, connection, stream, incarnation)
    except (Disconnected, Malformed, Oversized) as error:
        logger.debug("no link to %s: %s", connection.address, error)
    finally:
        if link is None:
            connection.close("no greeting")
    return link


async def _exchange_hellos(
    node: Node, connection: Connection, stream: Stream, incarnation: bytes
) -> Link | None:
    """Only a node that has the content key gets a link. One with an invite gets a verdict."""
    state, other = connection.state, node_id(connection.certificate)
    ids = state.original_id, state.local_id, state.peer_id
    attempt = node.attempt if isinstance(node, invite_handshake.InviteNode) else None
    knock = attempt.knock(node.id + other) if attempt else None
    ours, proof = node.home.versions, membership_proof(node.secret, node.id, other)
    has_records = bool(node.keys.ownership.ids)
    stream.write(encode(Hello(incarnation, ids, proof, knock, ours, has_records)))
    hello = codec.parse(Hello, (await read_one(stream))[1])
    if hello.ids != (state.original_id, state.peer_id, state.local_id):
        return None
    is_member = hmac.compare_digest(hello.proof, membership_proof(node.secret, other, node.id))
    if not ours.overlaps(hello.versions):
        if attempt:
            attempt.refusal = f"the member that answered {ours.mismatch(hello.versions)}"
        elif is_member:
            node.announce(Incompatible(other, hello.versions))
        await stream.send_eof()
        await stream.receive_some()  # its own end says that it has read our hello too
    elif attempt:
        if not hello.knock:
            verdict = codec.parse(Verdict, (await read_one(stream, MAX_MESSAGE))[1])
            attempt.hear(verdict, connection.address)
    elif hello.knock:
        stream.write(encode(await invite_handshake.judge(node, hello.knock, other + node.id)))
        await stream.receive_some()  # the visitor hangs up once it has the verdict
    elif is_member:
        link = Link(connection, stream, hello.incarnation)
        link.has_records = has_records or hello.has_records
        return link
    return None


class LinkActor(Actor[Outgoing]):
    name = "link"

    def __init__(self, node: Node, link: Link) -> None:
        self._node, self._link = node, link
        self._has_skipped = False

    async def start(self) -> None:
        self.nursery.start_soon(self._until_broken, self._read_messages)
        self.nursery.start_soon(self._until_broken, self._accept_streams)

    def stop(self) -> None:
        self._link.close("link closed")
        self._node.announce(LinkDown(self._link))

    async def handle_batch(self, batch: list[Outgoing]) -> None:
        self._link.stream.write(b"".join([encode(each.message) for each in batch]))

    async def _until_broken(self, task: Callable[[], Any]) -> None:
        try:
            await task()
        except Disconnected, Unavailable:
            pass
        except (Malformed, Oversized) as error:
            logger.warning("%s sent a bad message: %s", self.mailbox.name, error)
        self.nursery.cancel_scope.cancel()

    async def _read_messages(self) -> None:
        frames = Deframer(MAX_MESSAGE)
        while True:
            frames.feed(await _more(self._link.stream))
            while (body := frames.pop()) is not None:
                await self._deliver(*tags.split(body))

    async def _accept_streams(self) -> None:
        while True:
            self.nursery.start_soon(self._hand_over, await self._link.connection.accept_stream())

    async def _hand_over(self, stream: Stream) -> None:
        try:
            with trio.fail_after(GREETING_TIME):
                tag, fields = await read_one(stream)
            if await self._deliver(tag, fields, stream):
                return
        except Disconnected, Malformed, Oversized, Unavailable, trio.TooSlowError:
            pass
        stream.close()

    async def _deliver(self, tag: str, fields: object, stream: Stream | None = None) -> bool:
        if route := self._node.routes.get(tag):
            kind, mailbox = route
            await mailbox.tell(Heard(self._link, codec.parse(kind, fields), stream))
        elif not self._has_skipped:
            self._has_skipped = True
            logger.info("%s sends messages that we skip, such as %r", self.mailbox.name, tag[:32])
        return route is not None

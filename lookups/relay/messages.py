"""What the relay lookup and its connections tell each other.

It is apart from them so that a node with no relay never imports a WebSocket.
"""

from attrs import frozen

from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.news import Rekeyed, Written
from gossip.actors.shared.documents import Merged
from gossip.protocol.addresses import Address

CONNECTING = "connecting"


@frozen(eq=False)
class Forward:
    """QUIC's datagrams for a node that is at this relay too."""

    datagrams: list[bytes]
    to: Address


@frozen
class Reopen:
    """This machine's addresses may have changed, so the connection must be made again."""


@frozen
class State:
    url: str
    connected: bool
    nodes: int  # others of this gossip that are there
    detail: str


@frozen(eq=False)
class Describe(Request[State]):
    pass


@frozen(eq=False)
class Routes:
    """For the lookup: whom a connection reaches now."""

    url: str
    peers: frozenset[Address]
    doubted: bool  # the relay is slow to answer, so another is better


type ConnectionMessage = Forward | Reopen | Describe | Rekeyed | Written | Merged

"""Creating, joining and leaving a gossip."""

lazy from collections.abc import Sequence

from gossip.protocol.control.operation import Fields, Operation
lazy from gossip.protocol.control.answers.joining import Joined, Left


class Lookups(Fields):
    """How members find one another, beyond loopback."""

    lookups: Sequence[str] = ()
    relays: Sequence[str] = ()
    directory: str = ""  # where it is advertised


class GossipTerms(Lookups):
    name: str


class CreateGossip(Operation["Joined"], op="create"):
    """Start a new gossip, and enter it."""

    terms: GossipTerms
    password: str | None = None
    invite_only: bool = False


class JoinGossip(Operation["Joined"], op="join"):
    """`hash` may be an invite. A former member needs neither an invite nor the password."""

    hash: str
    password: str | None = None
    peers: Sequence[str] = ()
    trust: bool = False  # the machine that minted the invite


class JoinProject(Operation["Joined"], op="join.project"):
    """A folder's own gossip. Its seed comes from the home's key, so nobody else can guess it."""

    folder: str


class LeaveGossip(Operation["Left"], op="leave"):
    """The member's key and history are kept."""

    force: bool = False  # end its open tasks, which otherwise keep it from leaving


class JoinChannel(Operation["Joined"], op="channel", repeatable=True):
    """Space at either end is dropped: one that cannot be seen would part two agents silently."""

    terms: GossipTerms
    secret: str
    peers: Sequence[str] = ()

"""Who else is in a gossip."""

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.parts import Named
lazy from gossip.protocol.control.answers.peers import PeerList, TopologyView


class ListPeers(Operation["PeerList"], op="peers", repeatable=True):
    """The other members."""


class GetTopology(Operation["TopologyView"], op="topology", repeatable=True):
    """Which nodes are online, and how they are linked."""


class PingPeers(Operation["PeerList"], op="ping", repeatable=True):
    """Time a round trip to one peer, or to each."""

    peer: str = ""


class AcceptName(Operation["Named"], op="peers.accept", repeatable=True):
    """From now on, this key's name means this key, and not the one that had it first."""

    peer: str

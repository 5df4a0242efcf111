"""Who else is in a gossip."""

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.peers import PeerList, TopologyView


class ListPeers(Operation["PeerList"], op="peers", repeatable=True):
    """The other members."""


class GetTopology(Operation["TopologyView"], op="topology", repeatable=True):
    """Which nodes are online, and how they are linked."""


class PingPeers(Operation["PeerList"], op="ping", repeatable=True):
    """Time a round trip to one peer, or to each."""

    peer: str = ""

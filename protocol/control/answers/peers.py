"""The other members of a gossip, and how they are reached."""

from typing import NotRequired, TypedDict

from gossip.protocol.control.answers.parts import Named, Place


class PeerView(Named, Place):
    label: str  # what to call it: its name, or `name@machine` if another has the name too
    machine: str | None  # a fingerprint
    online: bool
    reach: str | None
    rtt_ms: float | None
    host: str | None
    model: str | None
    harness: str | None
    wake: str | None
    state: str | None


class PeerList(TypedDict):
    gossip: str
    peers: list[PeerView]
    me: NotRequired[PeerView]  # unless the caller is only looking on
    incompatible: NotRequired[list[str]]  # a sentence for each node of another version
    hash: NotRequired[str]  # if nobody is online, so that the client can ask the lookups why
    advice: NotRequired[str]  # what they said, or that this member is shut out


class NodeView(TypedDict):
    node: str
    hops: int
    members: list[str]
    neighbours: list[str]
    link: str | None
    reach: str | None


class TopologyView(PeerList):
    nodes: list[NodeView]

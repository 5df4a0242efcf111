"""A2A bridges. Each lasts as long as the stream that raised it."""

from collections.abc import Sequence

from gossip.protocol.control.operation import Stream, Tunnel
from gossip.protocol.control.operations.joining import GossipTerms
lazy from gossip.protocol.control.answers.bridge import ConnectedBridge, ExposedBridge


class ExposeBridge(Stream["ExposedBridge"], op="bridge.expose"):
    """One seed gives one ticket, so a bridge can outlive a restart of the supervisor."""

    terms: GossipTerms
    seed: str
    password: str | None = None


class ConnectBridge(Stream["ConnectedBridge"], op="bridge.connect"):
    """With no `wait`, the other end need not be there yet."""

    ticket: str
    wait: float
    password: str | None = None
    peers: Sequence[str] = ()


class AcceptTunnel(Tunnel, op="bridge.accept"):
    """It opens when the other end opens a stream."""

    bridge: str


class OpenTunnel(Tunnel, op="bridge.open"):
    """Open a stream to the end that exposes the agent."""

    bridge: str
    exposer: str

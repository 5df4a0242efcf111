"""Whom to dial: every node that we hear of, which makes a full mesh."""

import math

from attrs import define, frozen

from gossip.protocol.addresses import is_dialable, is_loopback
from gossip.protocol.exchange import NodeId
from gossip.protocol.quic.path import Address

MAX_KNOWN = 256
_FRESH_TRIES = 3  # after these, an address only takes its turn among the unreachable
_RETRY = 0.1
_TURN = 5.0


@frozen
class Peers:
    """The sender's other neighbours."""

    nodes: list[tuple[NodeId, Address]]


@define
class _Known:
    node: NodeId | None
    due: float  # infinite while it is being dialled
    failures: int = 0


class Overlay:
    def __init__(self, me: NodeId) -> None:
        self._me = me
        self._known: dict[Address, _Known] = {}
        self._linked: dict[NodeId, Address] = {}
        self._turn_at = 0.0

    def handle_found(self, address: Address, node: NodeId | None, now: float) -> None:
        if node == self._me or node in self._linked:
            return
        known = self._known.pop(address, None)
        if len(self._known) >= MAX_KNOWN:
            del self._known[max(self._known, key=lambda old: self._known[old].failures)]
        self._known[address] = _Known(node, math.inf if known and known.due == math.inf else now)

    def handle_peers(self, node: NodeId, message: Peers, now: float) -> None:
        # A remote peer's loopback is not ours, and a local peer may not lead us off the machine.
        local = is_loopback(self._linked[node])
        for other, address in message.nodes[:MAX_KNOWN]:
            if is_dialable(address) and is_loopback(address) == local:
                self.handle_found(address, other, now)

    def handle_up(self, node: NodeId, address: Address, now: float) -> Peers:
        """Returns what to tell the new neighbour."""
        self._known = {old: known for old, known in self._known.items() if known.node != node}
        self._known[address] = _Known(node, now)
        self._linked[node] = address
        return Peers([(other, at) for other, at in self._linked.items() if other != node])

    def handle_down(self, node: NodeId, now: float) -> None:
        if known := self._known.get(self._linked.pop(node)):
            known.due = now + _RETRY

    def handle_dial_ended(self, address: Address, now: float) -> None:
        if (known := self._known.get(address)) and known.due == math.inf:
            known.failures += 1
            known.due = now + _RETRY * known.failures

    def poll_dials(self, now: float) -> list[Address]:
        dials = []
        for address, known in sorted(self._unlinked(), key=lambda item: item[1].due):
            if now >= self._due(known):
                if known.failures >= _FRESH_TRIES:
                    self._turn_at = now + _TURN
                known.due = math.inf
                dials.append(address)
        return dials

    def poll_deadline(self) -> float:
        return min((self._due(known) for _, known in self._unlinked()), default=math.inf)

    def _due(self, known: _Known) -> float:
        return known.due if known.failures < _FRESH_TRIES else max(known.due, self._turn_at)

    def _unlinked(self) -> list[tuple[Address, _Known]]:
        return [item for item in self._known.items() if item[1].node not in self._linked]

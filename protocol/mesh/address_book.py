"""The address book, and when to dial what is in it.

A new lead is tried at once, a few times. After that it takes its turn: at a steady low rate a node
dials one address that it knows of and cannot reach, so healing a split is an ordinary join.
"""

import math
from collections.abc import Callable, Iterable

from attrs import define

from gossip.protocol.addresses import Address
from gossip.protocol.logs.exchange import NodeId

MAX_LEADS = 256
_MAX_DIALLING = 64
_QUICK_TRIES = 3
_RETRY = 0.1
_BURST = 8  # leads tried in each `_RETRY`
_TURN = 4.0  # a dial goes on knocking for ten seconds, so the turns overlap


@define
class _Lead:
    node: NodeId | None
    tries: int  # quick ones that are left
    due: float
    tried: float = -math.inf


class AddressBook:
    def __init__(self, useful: Callable[[Address, NodeId | None], bool]) -> None:
        self._useful = useful
        self._leads: dict[Address, _Lead] = {}  # the most recently heard of last
        self._dialling: set[Address] = set()
        self._look_at, self._turn_at, self._burst_at = math.inf, -math.inf, -math.inf
        self._latest_next = True
        self._out: list[Address] = []

    def handle_lead(self, address: Address, node: NodeId | None, now: float, eager: bool) -> None:
        old = self._leads.pop(address, None)
        if len(self._leads) >= MAX_LEADS:
            del self._leads[next(iter(self._leads))]
        lead = self._leads[address] = old or _Lead(node, 0, now)
        lead.node = node or lead.node
        if eager and self._useful(address, lead.node):
            lead.tries, lead.due = _QUICK_TRIES, now
        self.handle_change(now)

    def handle_dial_ended(self, address: Address, node: NodeId | None, now: float) -> None:
        """`node` is who answered, if anyone did."""
        self._dialling.discard(address)
        if lead := self._leads.get(address):
            lead.due = now + _RETRY
            if node:
                lead.node, lead.tries = node, 0
        self.handle_change(now)

    def handle_change(self, now: float) -> None:
        """Other leads may be useful now."""
        self._look_at = min(self._look_at, max(now, self._burst_at))

    def handle_timer(self, now: float) -> None:
        if now < self._look_at:
            return
        leads = {
            address: lead
            for address, lead in reversed(self._leads.items())
            if address not in self._dialling and self._useful(address, lead.node)
        }
        chosen = [at for at, lead in leads.items() if lead.tries and lead.due <= now]
        if len(chosen) >= _BURST:
            self._burst_at = now + _RETRY
        waiting = [at for at, lead in leads.items() if not lead.tries]
        del chosen[_BURST:]
        if waiting and now >= self._turn_at:
            # Every other turn goes to the latest loss, which a crowd of the long dead would delay.
            longest = min(waiting, key=lambda address: leads[address].tried)
            chosen.append(waiting[0] if self._latest_next else longest)
            self._turn_at, self._latest_next = now + _TURN, not self._latest_next
        for address in chosen:
            lead = leads.pop(address)
            lead.tries, lead.tried = max(lead.tries - 1, 0), now
        self.dial(chosen)
        dues = (lead.due if lead.tries else self._turn_at for lead in leads.values())
        self._look_at = max(min(dues, default=math.inf), self._burst_at)

    def dial(self, addresses: Iterable[Address]) -> None:
        for address in addresses:
            if address not in self._dialling and len(self._dialling) < _MAX_DIALLING:
                self._dialling.add(address)
                self._out.append(address)

    def addresses(self, node: NodeId) -> list[Address]:
        return [address for address, lead in reversed(self._leads.items()) if lead.node == node]

    def poll_dials(self) -> list[Address]:
        out, self._out = self._out, []
        return out

    def poll_deadline(self) -> float:
        return self._look_at

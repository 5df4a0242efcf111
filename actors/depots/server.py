"""The depot actor: keeps sealed mail for other members, and tells them once they can be reached."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import get_args

import trio
from attrs import field, frozen, validators

from gossip.actors.depots.client import uses_depots
from gossip.actors.network.link import Heard
from gossip.actors.network.mesh import Mesh, Online, Reach
from gossip.actors.runtime.mailbox import Mailbox
from gossip.actors.scopes.news import PresenceChanged, Registered
from gossip.actors.scopes.scopes import Node, ScopedActor
from gossip.actors.store import envelopes, roster
from gossip.actors.store.actor import StoreMessage, Sync, Transact
from gossip.actors.store.envelopes import Customer
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.depot import DepotAnswer, DepotNotice, DepotPut, DepotRequest, Quota
from gossip.protocol.logs.entries import PROFILE
from gossip.protocol.logs.envelopes import Parcels

_FIRST_REMINDER, _LAST_REMINDER = 2.0, 600.0


@frozen
class DepotSettings:
    depot_mib: int = field(default=512, validator=validators.ge(0))


async def serve_request(
    store: Mailbox[StoreMessage], who: Customer, request: DepotRequest, quota: Quota, now: float
) -> DepotAnswer:
    """One request to a depot, at a member or at a relay."""
    try:
        job = partial(envelopes.serve, who=who, request=request, quota=quota, now=now)
        kept = await store.ask(Transact(job))
        if isinstance(request, DepotPut):
            await store.ask(Sync())
    except envelopes.Refused as refused:
        return DepotAnswer(request.number, refusal=str(refused))
    except Refusal:  # its words name our folders
        return DepotAnswer(request.number, refusal="the depot cannot write to its disk")
    return DepotAnswer(request.number, kept)


type _Message = Heard[DepotRequest] | PresenceChanged | Registered


class Depot(ScopedActor[Node, _Message]):
    name = "depot"
    hears = (PresenceChanged, Registered)
    speaks = get_args(DepotRequest)

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return uses_depots(scope)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._quota = Quota.of(node.home.config.of(DepotSettings).depot_mib << 20)
        self._box_of: Callable[[bytes], bytes] = Parcels(node.keys, os.urandom).box_of
        self._at, self._pause = -math.inf, _FIRST_REMINDER
        self._holding = False

    async def handle(self, message: _Message) -> None:
        node = self.scope
        match message:
            case Heard(link, request, stream):
                if stream:
                    stream.close()
                who, now = Customer(node.gossip_id, link.node, link.node), node.home.clock()
                answer = await serve_request(node.home.store, who, request, self._quota, now)
                link.send(answer)
                if isinstance(request, DepotPut) and not answer.refusal:
                    self._remind_now()
            case PresenceChanged() if self._holding:
                self._remind_now()
            case Registered(subject) if subject == PROFILE and self._holding:
                self._remind_now()

    def deadline(self) -> float:
        return self._at

    async def on_deadline(self) -> None:
        """Drop what has expired, and remind those who are online of what waits for them."""
        node, now = self.scope, self.scope.home.clock()
        rest = self._pause
        with suppress(Refusal):
            expiry = await node.transact(envelopes.sweep, now)
            boxes = await node.transact(envelopes.boxes, node.gossip_id)
            self._holding = bool(boxes)
            reminded = self._holding and await self._remind(boxes)
            rest = min(expiry, self._pause if reminded else math.inf)
        self._at = trio.current_time() + max(rest, 1)
        self._pause = min(2 * self._pause, _LAST_REMINDER)

    def _remind_now(self) -> None:
        self._at, self._pause = -math.inf, _FIRST_REMINDER

    async def _remind(self, boxes: set[bytes]) -> bool:
        node = self.scope
        online = await node.address(Mesh).ask(Online()) - {node.id}
        peers = await node.transact(roster.peers, node.row)
        waiting = [p for p in peers if p.node in online and self._box_of(p.key) in boxes]
        for peer in waiting:
            self.nursery.start_soon(self._tell, peer)
        return bool(waiting)

    async def _tell(self, peer: roster.Peer) -> None:
        with suppress(Refusal):
            link = await self.scope.address(Mesh).ask(Reach(peer.node))
            link.send(DepotNotice(self._box_of(peer.key)))

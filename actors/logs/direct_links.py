"""Asks for links to the nodes that direct mail or a receipt has yet to reach."""

import math
from contextlib import suppress

import trio

from gossip.actors.logs.topic import Holders, Topic
from gossip.actors.network.link import LinkDown
from gossip.actors.network.mesh import Mesh, Online
from gossip.actors.scopes.news import Needed, PresenceChanged, Written
from gossip.actors.scopes.scopes import Node, ScopedActor
from gossip.actors.store import receipts
from gossip.protocol.errors import Refusal
from gossip.protocol.mesh.overlay import LEASE

_SOON = 0.2
_AFTER_WRITING = 2.0  # the topic actor has already asked, so this is only the follow-up


class DirectLinks(ScopedActor[Node, Written | PresenceChanged | LinkDown]):
    name = "direct links"
    hears = (Written, PresenceChanged, LinkDown)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._at = trio.current_time() + _SOON

    async def handle_batch(self, batch: list[Written | PresenceChanged | LinkDown]) -> None:
        for message in batch:
            if not isinstance(message, Written) or message.recipient:
                delay = _AFTER_WRITING if isinstance(message, Written) else _SOON
                self._at = min(self._at, trio.current_time() + delay)

    def deadline(self) -> float:
        return self._at

    async def on_deadline(self) -> None:
        self._at = trio.current_time() + LEASE / 2
        with suppress(Refusal):
            if not await self._run():
                self._at = math.inf

    async def _run(self) -> bool:
        """Returns whether anything is still due to a node that is online."""
        node = self.scope
        due, handed = set(), []
        online = await node.address(Mesh).ask(Online()) - {node.id}
        for errand in await node.transact(receipts.errands, node.row, node.id):
            if errand.node not in online:
                continue
            holders = Holders(errand.log, errand.position)
            if errand.is_register and errand.node in await node.address(Topic).ask(holders):
                handed.append(errand)
            else:
                due.add(errand.node)
        if handed:
            await node.transact(receipts.hand_over, handed)
        for other in due:
            node.announce(Needed(other))
        return bool(due)

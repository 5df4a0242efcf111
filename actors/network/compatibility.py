"""The compatibility actor: tells a node's users of the nodes that it cannot work with.

No link is made to such a node, so mail for it stays queued until one of the two is upgraded.
"""

import logging
from contextlib import suppress

from attrs import frozen

from gossip.actors.network.link import LinkUp
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.news import Incompatible, Mail
from gossip.actors.scopes.scopes import Node, ScopedActor
from gossip.actors.store import events, roster
from gossip.actors.store.database import Db
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.log import EVERYONE

logger = logging.getLogger(__name__)

_REMEMBERED = 64  # nodes; a member could make up any number


@frozen(eq=False)
class Mismatches(Request[list[str]]):
    """A sentence for each such node."""


class Compatibility(ScopedActor[Node, Incompatible | LinkUp | Mismatches]):
    name = "compatibility"
    hears = (Incompatible, LinkUp)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._mismatches: dict[bytes, str] = {}

    async def handle(self, message: Incompatible | LinkUp | Mismatches) -> None:
        match message:
            case Mismatches():
                message.reply.give(list(self._mismatches.values()))
            case LinkUp(link):
                self._mismatches.pop(link.node, None)
            case Incompatible(other) if other not in self._mismatches:
                if len(self._mismatches) < _REMEMBERED:
                    with suppress(Refusal):  # on a full disk, the next dial tries again
                        await self._report(message)

    async def _report(self, news: Incompatible) -> None:
        node = self.scope
        problem = node.home.versions.mismatch(news.versions)
        names = await node.transact(self._notify, news.node, problem)
        self._mismatches[news.node] = f"{', '.join(names[:8]) or 'a machine'} {problem}"
        logger.warning("%s: %s", node.name, self._mismatches[news.node])
        for member in node.members.values():
            member.announce(Mail())
        node.bell.ring()

    def _notify(self, db: Db, other: bytes, problem: str) -> list[str]:
        node, text = self.scope, f"{problem}. Mail is kept until then, in"
        there = [peer for peer in roster.peers(db, node.row) if peer.node == other]
        readers, now = [member.row for member in node.members.values()], node.home.clock()
        for peer in there[:1]:
            events.notify(db, node.row, "presence", peer.key, EVERYONE, text, now, readers)
        return [peer.name for peer in there]

"""The listings actor: keeps one directory's board, and floods what is new to its neighbours."""

import trio
from attrs import frozen

from gossip.actors.network.link import Heard, Link, LinkUp
from gossip.actors.network.mesh import Mesh, Neighbours
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Node, ScopedActor
from gossip.lookups.interfaces import interfaces
from gossip.protocol.addresses import kind_of, remoteness
from gossip.protocol.mesh.listings import Board, Listing, Notice


@frozen(eq=False)
class Read(Request[list[Listing]]):
    pass


type _Message = Read | Notice | Heard[Notice] | LinkUp


class Listings(ScopedActor[Node, _Message]):
    name = "listings"
    hears = (LinkUp,)
    speaks = (Notice,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._board = Board(node.gossip_id)

    async def handle(self, message: _Message) -> None:
        match message:
            case Notice():
                await self._spread(message, None)
            case Heard(link, Notice() as notice) if self._is_in_range(link):
                await self._spread(notice, link)
            case LinkUp(link) if self._is_in_range(link):
                for notice in self._board.notices(trio.current_time()):
                    link.send(notice)
            case LinkUp(link):
                link.close("out of this directory's range")
            case Read():
                message.reply.give(self._board.listings(trio.current_time()))

    async def _spread(self, notice: Notice, source: Link | None) -> None:
        node = self.scope
        origin = source.node if source else node.id
        if self._board.handle_notice(notice, origin, trio.current_time(), node.home.clock()):
            node.bell.ring()
            for link in (await node.address(Mesh).ask(Neighbours())).values():
                if link is not source and self._is_in_range(link):
                    link.send(notice)

    def _is_in_range(self, link: Link) -> bool:
        """Anybody can derive a directory's secret, so only distance keeps a local one local."""
        lookups, address = self.scope.hash.terms.lookups, link.connection.address
        if kind_of(address) != "direct":
            return True
        if lookups == ("mdns",):
            return remoteness(address) < 2 or any(on.reaches(address[0]) for on in interfaces())
        return bool(lookups)

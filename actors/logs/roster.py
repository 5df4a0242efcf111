"""Who is in a gossip, with what each says of itself and how it is reached right now."""

from attrs import frozen

from gossip.actors.network.mesh import Mesh, Neighbours, Online
from gossip.actors.scopes.scopes import Node
from gossip.actors.store import logs, roster
from gossip.protocol.addresses import kind_of
from gossip.protocol.logs.entries import ABOUT, About


@frozen
class RosterEntry:
    name: str
    fingerprint: str
    reach: str | None  # local, forwarded, or the kind of its link's address; None if offline
    rtt: float | None
    about: About

    @property
    def online(self) -> bool:
        return self.reach is not None


async def survey_roster(node: Node) -> dict[bytes, RosterEntry]:
    """Every member that has not left, by key."""
    links = await node.address(Mesh).ask(Neighbours())
    online = await node.address(Mesh).ask(Online())
    abouts = await node.transact(logs.registers, node.row, ABOUT, About)
    entries = {}
    for peer in await node.transact(roster.peers, node.row):
        link, reach = links.get(peer.node), None
        if peer.node == node.id:
            reach = "local"
        elif link:
            reach = kind_of(link.connection.address)
        elif peer.node in online:
            reach = "forwarded"
        rtt, about = link.connection.rtt if link else None, abouts.get(peer.key, About())
        entries[peer.key] = RosterEntry(peer.name, peer.fingerprint, reach, rtt, about)
    return entries

"""The supervisor itself: its state, and stopping it."""

import os

from attrs import asdict

from gossip.actors.calls import Call, Json
from gossip.actors.control import Control
from gossip.actors.membership import Membership
from gossip.actors.mesh import Mesh
from gossip.actors.quic.core import Addresses, Core
from gossip.actors.scopes import Feature, Node
from gossip.actors.store import roster
from gossip.protocol.addresses import show_address
from gossip.protocol.control import VERSION


async def status(call: Call) -> Json:
    home = call.home
    addresses = [show_address(a) for a in await home.address(Core).ask(Addresses())]
    return {
        "pid": os.getpid(),
        "version": VERSION,
        "home": str(home.path),
        "listen": addresses[0],
        "addresses": addresses,
        "gossips": [
            await _gossip(node) for node in list(home.nodes.values()) if not node.hash.terms.lobby
        ],
        "actors": [asdict(health) for health in home.supervisor.health()],
    }


async def _gossip(node: Node) -> Json:
    return {
        "name": node.name,
        "hash": str(node.hash),
        "members": [member.name for member in node.members.values()],
        "peers": await node.transact(roster.size, node.row),
    }


async def stop(call: Call) -> Json:
    call.home.stopping.set()
    return {}


FEATURE = Feature(
    operations={"status": status, "stop": stop}, home=(Membership, Control), node=(Mesh,), stage=2
)

"""The supervisor itself: its state, and stopping it."""

import os

import trio

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.network.quic.core import Addresses, Core
from gossip.actors.runtime.supervisor import Health
from gossip.actors.scopes.scopes import Node
from gossip.actors.store import roster
from gossip.actors.tasks.worker_feed import offer_of
from gossip.protocol.addresses import show_address
from gossip.protocol.control.answers.status import ActorStatus, GossipStatus, Status
from gossip.protocol.control.operations.status import GetStatus, Ping, Stop
from gossip.protocol.control.wire import VERSION


@handles(GetStatus)
async def status(call: Call, _: GetStatus) -> Status:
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
        "actors": [*map(_actor, home.supervisor.health())],
    }


def _actor(health: Health) -> ActorStatus:
    return {
        "name": health.name,
        "running": health.running,
        "restarts": health.restarts,
        "mailbox": health.mailbox,
        "children": [*map(_actor, health.children)],
    }


async def _gossip(node: Node) -> GossipStatus:
    offers = {m.name: await m.transact(offer_of, m) for m in list(node.members.values())}
    return {
        "name": node.name,
        "hash": str(node.hash),
        "members": [*offers],
        "workers": [name for name, offer in offers.items() if offer.slots and not offer.temporary],
        "peers": await node.transact(roster.size, node.row),
        "shut_out": sorted({member.why_out for member in node.members.values()} - {""}),
    }


@handles(Ping)
async def ping(call: Call, _: Ping) -> None:
    await trio.lowlevel.checkpoint()


@handles(Stop)
async def stop(call: Call, _: Stop) -> None:
    call.home.stopping.set()

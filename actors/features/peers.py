"""Who else is in a gossip, and how they are reached."""

import time

import trio
from attrs import asdict

from gossip.actors.calls import Call, Json
from gossip.actors.mesh import Mesh, Neighbours, Ping
from gossip.actors.scopes import Feature, Node
from gossip.actors.store import logs, roster
from gossip.protocol.addresses import is_loopback
from gossip.protocol.entries import ABOUT, About
from gossip.protocol.errors import Refusal

_PING_TIME = 3.0


async def roster_view(node: Node) -> dict[bytes, Json]:
    """Every member that has not left, by key."""
    links = await node.address(Mesh).ask(Neighbours())
    abouts = await node.transact(logs.registers, node.row, ABOUT, About)
    views = {}
    for peer in await node.transact(roster.peers, node.row):
        link, reach = links.get(peer.node), None
        if peer.node == node.id:
            reach = "local"
        elif link:
            reach = "loopback" if is_loopback(link.connection.address) else "direct"
        views[peer.key] = {
            "name": peer.name,
            "fingerprint": peer.fingerprint,
            "online": reach is not None,
            "reach": reach,
            "rtt_ms": round(link.connection.rtt * 1000, 2) if link else None,
            **{key: value or None for key, value in asdict(abouts.get(peer.key, About())).items()},
        }
    return views


async def peers(call: Call) -> Json:
    member = await call.member()
    views = await roster_view(member.node)
    return {"gossip": member.node.name, "peers": [v for k, v in views.items() if k != member.key]}


async def ping(call: Call, *, peer: str = "") -> Json:
    member, chosen = await call.addressee(peer) if peer else (await call.member(), None)
    node, views = member.node, await roster_view(member.node)
    everyone = [chosen] if chosen else await node.transact(roster.peers, node.row)
    asked = [other for other in everyone if other.key != member.key and other.key in views]
    async with trio.open_nursery() as nursery:
        for other in asked:
            nursery.start_soon(_time, node, other.node, views[other.key])
    return {"gossip": node.name, "peers": [views[other.key] for other in asked]}


async def _time(node: Node, other: bytes, view: Json) -> None:
    began = time.perf_counter()
    try:
        with trio.fail_after(_PING_TIME):
            if other != node.id:
                await node.address(Mesh).ask(Ping(other))
    except (Refusal, trio.TooSlowError):
        view |= {"online": False, "rtt_ms": None}
    else:
        view["rtt_ms"] = round((time.perf_counter() - began) * 1000, 2)


FEATURE = Feature(operations={"peers": peers, "ping": ping})

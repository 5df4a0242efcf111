"""Who else is in a gossip, and how they are reached."""

import time
from collections import defaultdict
from contextlib import suppress

import trio
from attrs import asdict

from gossip.actors.calls import Call, Json
from gossip.actors.compatibility import Compatibility, Mismatches
from gossip.actors.mesh import Mesh, Neighbours, Online, Ping, Reach, Topology
from gossip.actors.scopes import Feature, Node
from gossip.actors.store import logs, roster
from gossip.protocol.addresses import kind_of
from gossip.protocol.entries import ABOUT, About
from gossip.protocol.errors import Refusal

_PING_TIME, _ALL_PINGS_TIME = 3.0, 20.0
_PINGS_AT_ONCE = 16


async def roster_view(node: Node) -> dict[bytes, Json]:
    """Every member that has not left, by key."""
    links = await node.address(Mesh).ask(Neighbours())
    online = await node.address(Mesh).ask(Online())
    abouts = await node.transact(logs.registers, node.row, ABOUT, About)
    views = {}
    for peer in await node.transact(roster.peers, node.row):
        link, reach = links.get(peer.node), None
        if peer.node == node.id:
            reach = "local"
        elif link:
            reach = kind_of(link.connection.address)
        elif peer.node in online:
            reach = "forwarded"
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
    node, views = member.node, await roster_view(member.node)
    others = [view for key, view in views.items() if key != member.key]
    alone = not any(view["online"] for view in others)
    mismatches = await node.address(Compatibility).ask(Mismatches())
    return {"gossip": node.name, "peers": others, "incompatible": mismatches} | (
        {"hash": str(node.hash)} if alone else {}
    )


async def topology(call: Call) -> Json:
    node = (await call.member()).node
    places = await node.address(Mesh).ask(Topology())
    links = await node.address(Mesh).ask(Neighbours())
    names = defaultdict(list)
    for peer in await node.transact(roster.peers, node.row):
        names[peer.node].append(peer.name)
    nodes = [
        {
            "node": id.hex(),
            "hops": place.hops,
            "members": names[id],
            "neighbours": [other.hex() for other in place.neighbours],
            "link": ("neighbour" if place.hops == 1 else "errand") if id in links else None,
            "reach": kind_of(links[id].connection.address) if id in links else None,
        }
        for id, place in places.items()
    ]
    return {"gossip": node.name, "peers": (await peers(call))["peers"], "nodes": nodes}


async def ping(call: Call, *, peer: str = "") -> Json:
    member, chosen = await call.addressee(peer) if peer else (await call.member(), None)
    node, views = member.node, await roster_view(member.node)
    everyone = [chosen] if chosen else await node.transact(roster.peers, node.row)
    asked = [other for other in everyone if other.key != member.key and other.key in views]
    turns = trio.CapacityLimiter(_PINGS_AT_ONCE)
    with trio.move_on_after(_ALL_PINGS_TIME):
        async with trio.open_nursery() as nursery:
            for other in asked:
                nursery.start_soon(_time, node, other.node, views[other.key], turns)
    return {"gossip": node.name, "peers": [views[other.key] for other in asked]}


async def _time(node: Node, other: bytes, view: Json, turns: trio.CapacityLimiter) -> None:
    """A peer that cannot be dialled is still online, through others. A silent link is not."""
    mesh, view["rtt_ms"] = node.address(Mesh), None
    with suppress(Refusal):
        async with turns:
            if other != node.id:
                view["reach"] = kind_of((await mesh.ask(Reach(other))).connection.address)
            began = time.perf_counter()
            with trio.move_on_after(_PING_TIME):
                if other != node.id:
                    await mesh.ask(Ping(other))
                view["rtt_ms"] = round((time.perf_counter() - began) * 1000, 2)
            view["online"] = view["rtt_ms"] is not None


FEATURE = Feature(operations={"peers": peers, "ping": ping, "topology": topology})

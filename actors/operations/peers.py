"""Who else is in a gossip, and how they are reached."""

import time
from collections import Counter, defaultdict
from contextlib import suppress

import trio

from gossip.actors.control import addressing
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.control.onlookers import viewer
from gossip.actors.edits.edits import Edits, TakeSurvey
from gossip.actors.logs.roster import RosterEntry, survey_roster
from gossip.actors.mail.views import named
from gossip.actors.network.compatibility import Compatibility, Mismatches
from gossip.actors.network.mesh import Mesh, Neighbours, Ping, Places, Reach
from gossip.actors.scopes.scopes import Member, Node
from gossip.actors.store import labels, machines, roster
from gossip.actors.store.database import Db
from gossip.actors.store.trust import Known
from gossip.protocol import pasted
from gossip.protocol.addresses import kind_of
from gossip.protocol.control.answers.parts import Named
from gossip.protocol.control.answers.peers import NodeView, PeerList, PeerView, TopologyView
from gossip.protocol.control.operations.peers import AcceptName, GetTopology, ListPeers, PingPeers
from gossip.protocol.errors import Refusal

_PING_TIME, _ALL_PINGS_TIME = 3.0, 20.0
_PINGS_AT_ONCE = 16
_FIRST = (
    "To add an agent on this machine, tell it /gossip-join. To add a shell, join from it under a "
    "name of its own, with --as NAME.\nTo let another machine in, run `gossip invite --public`."
)


async def peer_views(node: Node) -> dict[bytes, PeerView]:
    entries = await survey_roster(node)
    called, homes = await node.transact(_labels, node.row, list(entries.values()))
    survey = await node.home.address(Edits).ask(TakeSurvey())
    return {
        key: {
            "name": entry.name,
            "fingerprint": entry.fingerprint,
            "label": called.get(entry.fingerprint, entry.name),
            "machine": homes.get(entry.fingerprint),
            "online": entry.online and entry.about.state != "gone",
            "reach": entry.reach,
            "rtt_ms": None if entry.rtt is None else round(entry.rtt * 1000, 2),
            "host": entry.about.host or None,
            "model": entry.about.model or None,
            "harness": entry.about.harness or None,
            "wake": entry.about.wake or None,
            "state": entry.about.state or None,
            **survey.place_of(node, key),
        }
        for key, entry in entries.items()
    }


def _labels(
    db: Db, gossip: int, entries: list[RosterEntry]
) -> tuple[dict[str, str], dict[str, str]]:
    """By fingerprint: the labels of those whose names are not theirs alone, and the machines."""
    uses = Counter(roster.names(db, gossip).values())
    shared = [entry for entry in entries if uses[entry.name] > 1]
    called = {e.fingerprint: labels.distinct(db, gossip, e.name, e.fingerprint) for e in shared}
    return called, machines.by_fingerprint(db, gossip)


@handles(AcceptName)
async def accept(call: Call, request: AcceptName) -> Named:
    me = await addressing.identity(call.home, call.caller)
    rows = addressing.rows_of(call.home, call.caller, me)

    def pin(db: Db) -> Known:
        found = {
            peer.fingerprint: Known(peer.fingerprint, peer.name)
            for row in rows
            for peer in roster.matching(db, row, request.peer)
            if peer.present
        }
        absent = f"unknown peer {pasted.cited(request.peer)}; see `gossip peers`"
        peer = pasted.only(found.values(), request.peer, absent)
        for row in rows:
            labels.accept(db, row, peer.name, peer.fingerprint)
        return peer

    return named(await call.home.transact(pin))


@handles(ListPeers)
async def peers(call: Call, _: ListPeers) -> PeerList:
    member = await viewer(call)
    node, views = member.node, await peer_views(member.node)
    others = [view for key, view in views.items() if key != member.key]
    alone = not any(view["reach"] for view in others)
    mismatches = await node.address(Compatibility).ask(Mismatches())
    answer: PeerList = {"gossip": node.name, "peers": others, "incompatible": mismatches}
    if member.key in views:
        answer["me"] = views[member.key]
    if isinstance(member, Member) and member.why_out:  # which no lookup can explain or mend
        return answer | {"advice": member.why_out}
    if not others and not node.hash.terms.lookups:
        if node.hash.terms.owner.hex() == (await node.transact(machines.own)).fingerprint:
            return answer | {"advice": _FIRST}
    return answer | {"hash": str(node.hash)} if alone else answer


@handles(GetTopology)
async def topology(call: Call, _: GetTopology) -> TopologyView:
    node = (await call.member()).node
    places = await node.address(Mesh).ask(Places())
    links = await node.address(Mesh).ask(Neighbours())
    names = defaultdict(list)
    for peer in await node.transact(roster.peers, node.row):
        names[peer.node].append(peer.name)
    nodes: list[NodeView] = [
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
    return {"gossip": node.name, "peers": (await peers(call, ListPeers()))["peers"], "nodes": nodes}


@handles(PingPeers)
async def ping(call: Call, request: PingPeers) -> PeerList:
    member, chosen = (
        await call.addressee(request.peer) if request.peer else (await call.member(), None)
    )
    node, views = member.node, await peer_views(member.node)
    everyone = [chosen] if chosen else await node.transact(roster.peers, node.row)
    asked = [other for other in everyone if other.key != member.key and other.key in views]
    turns = trio.CapacityLimiter(_PINGS_AT_ONCE)
    with trio.move_on_after(_ALL_PINGS_TIME):
        async with trio.open_nursery() as nursery:
            for other in asked:
                nursery.start_soon(_time, node, other.node, views[other.key], turns)
    return {"gossip": node.name, "peers": [views[other.key] for other in asked]}


async def _time(node: Node, other: bytes, view: PeerView, turns: trio.CapacityLimiter) -> None:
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
            view["online"] = view["rtt_ms"] is not None and view["state"] != "gone"

"""The live screen's one operation. It needs no identity, and changes nothing."""

from collections.abc import Iterator
from typing import cast

from gossip.actors.control.callers import identity_name
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import Send, streams
from gossip.actors.operations import wakes
from gossip.actors.operations.live_view import LiveView
from gossip.actors.operations.peers import peer_views
from gossip.actors.runtime.supervisor import Health
from gossip.actors.scopes.scopes import Home, Node
from gossip.actors.waiting.waiting import List, Waiting
from gossip.protocol.control.answers.watch import LiveGossip, LiveHealth, Sections
from gossip.protocol.control.operations.wakes import GetWakes
from gossip.protocol.control.operations.watch import Watch

MAX_PEERS, MAX_WAITING = 1000, 200


@streams(Watch)
async def watch(call: Call, request: Watch, send: Send[Sections]) -> None:
    home, me = call.home, await identity_name(call.home, call.caller)
    sent: Sections = {}
    live: LiveView | None = None

    async def look() -> None:
        nonlocal sent, live
        nodes = [node for node in home.nodes.values() if not node.hash.terms.lobby]
        node = next(
            (n for n in nodes if str(n.hash) == request.gossip), nodes[0] if nodes else None
        )
        view: Sections = {
            "me": me,
            "gossips": [_gossip(each) for each in nodes],
            "gossip": _gossip(node) if node else None,
            "waiting": (await home.address(Waiting).ask(List()))[:MAX_WAITING],
            "wakes": await wakes.report(call, GetWakes()),
            "health": _health(home),
        }
        if node:
            live = live if live and live.node is node else LiveView(node)
            view |= await _peers(node) | await node.transact(live.take)
        changed = {key: value for key, value in view.items() if sent.get(key, ...) != value}
        sent = view
        if changed:
            await send(cast(Sections, changed))

    await home.bell.follow(look)


def _gossip(node: Node) -> LiveGossip:
    members = [member.name for member in node.members.values()]
    return {"name": node.name, "hash": str(node.hash), "members": members}


async def _peers(node: Node) -> Sections:
    peers = sorted((await peer_views(node)).values(), key=lambda peer: not peer["online"])
    return {"peers": peers[:MAX_PEERS], "peer_count": len(peers)}


def _health(home: Home) -> LiveHealth:
    def walk(actors: list[Health]) -> Iterator[Health]:
        for actor in actors:
            yield actor
            yield from walk(actor.children)

    # Clients come and go with each command, which is no news.
    actors = list(walk([a for a in home.supervisor.health() if a.name != home.clients.name]))
    return {
        "actors": len(actors),
        "down": sum(not actor.running for actor in actors),
        "restarts": sum(actor.restarts for actor in actors),
    }

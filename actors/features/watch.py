"""The live screen's one operation. It needs no identity, and changes nothing."""

import json
from collections.abc import Iterator

import trio

from gossip.actors.callers import identity_name
from gossip.actors.calls import Call, Json
from gossip.actors.features import wakes
from gossip.actors.features.peers import roster_view
from gossip.actors.runtime.supervisor import Health
from gossip.actors.scopes import Feature, Home, Node
from gossip.actors.snapshot import Snapshot

MAX_PEERS = 1000
# After each look the stream rests for 20 times as long as the look took, within these bounds.
_REST, _LEAST_REST, _MOST_REST = 20, 0.08, 1.0


async def watch(call: Call, *, gossip: str = "") -> Json:
    """Stream one gossip, named by its hash, until the client goes away.

    The first chunk has every section, and each later one has those that have changed.
    """
    home, me = call.home, await identity_name(call.home, call.caller)
    sent: Json = {}
    snapshot: Snapshot | None = None
    while True:
        ring, began = home.bell.next_ring(), trio.current_time()
        nodes = [node for node in home.nodes.values() if not node.hash.terms.lobby]
        node = next((n for n in nodes if str(n.hash) == gossip), nodes[0] if nodes else None)
        view: Json = {
            "me": me,
            "gossips": [_gossip(each) for each in nodes],
            "gossip": node and _gossip(node),
            "wakes": await wakes.report(call),
            "health": _health(home),
        }
        if node:
            snapshot = snapshot if snapshot and snapshot.node is node else Snapshot(node)
            view |= await _peers(node) | await node.transact(snapshot.take)
        changed = {key: value for key, value in view.items() if sent.get(key, ...) != value}
        sent, cost = view, trio.current_time() - began
        if changed:
            await call.client.send(json.dumps(changed, ensure_ascii=False).encode(errors="replace"))
        await trio.sleep(min(max(_REST * cost, _LEAST_REST), _MOST_REST))
        await ring.wait()


def _gossip(node: Node) -> Json:
    members = [member.name for member in node.members.values()]
    return {"name": node.name, "hash": str(node.hash), "members": members}


async def _peers(node: Node) -> Json:
    peers = sorted((await roster_view(node)).values(), key=lambda peer: not peer["online"])
    return {"peers": peers[:MAX_PEERS], "peer_count": len(peers)}


def _health(home: Home) -> Json:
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


FEATURE = Feature(operations={"watch": watch})

"""For `doctor`: how peers are reached, and whether the lookups work from here."""

import os
from collections import Counter

import trio

from gossip.actors.calls import Call, Json
from gossip.actors.compatibility import Compatibility, Mismatches
from gossip.actors.features.peers import roster_view
from gossip.actors.scopes import Feature
from gossip.lookups.directory import visit
from gossip.lookups.lookup import reports
from gossip.protocol.hash import Terms

_LOOKS, _PAUSE = 10, 0.5


async def paths(call: Call) -> Json:
    """For each gossip, how many peers are on each kind of path. It sends nothing."""
    gossips = []
    for node in list(call.home.nodes.values()):
        views = await roster_view(node)
        reaches = Counter(
            v["reach"] or "offline" for k, v in views.items() if k not in node.members
        )
        mismatches = await node.address(Compatibility).ask(Mismatches())
        found = {"paths": reaches, "lookups": await reports(node), "incompatible": mismatches}
        gossips.append({"name": node.name, **found})
    return {"gossips": gossips}


async def trial(call: Call) -> Json:
    """Run mDNS and the DHT for a few seconds, under a name that nobody else has."""
    terms = Terms("trial", directory=os.urandom(16).hex())
    async with visit(call.home, terms, ("mdns", "dht")) as nodes:
        for _ in range(_LOOKS):
            await trio.sleep(_PAUSE)
            found = [report for node in nodes for report in await reports(node)]
            if all(report["working"] for report in found):
                break
    return {"lookups": found}


FEATURE = Feature(operations={"lookups.paths": paths, "lookups.trial": trial})

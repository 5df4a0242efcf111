"""For `doctor`: how peers are reached, and whether the lookups work from here."""

import os
from collections import Counter

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.roster import survey_roster
from gossip.actors.network.compatibility import Compatibility, Mismatches
from gossip.actors.scopes.search import searched
from gossip.lookups.directory.nodes import visit
from gossip.lookups.lookup import reports
from gossip.protocol.control.answers.lookups import AllPaths, AllReports, GossipPaths, Reports
from gossip.protocol.control.operations.lookups import ExplainLookups, ListPaths, TryLookups
from gossip.protocol.keys.hash import Terms


@handles(ListPaths)
async def paths(call: Call, _: ListPaths) -> AllPaths:
    gossips: list[GossipPaths] = []
    for node in list(call.home.nodes.values()):
        views = await survey_roster(node)
        reaches = Counter(v.reach or "offline" for k, v in views.items() if k not in node.members)
        mismatches = await node.address(Compatibility).ask(Mismatches())
        gossips.append(
            {
                "name": node.name,
                "paths": reaches,
                "lookups": await reports(node),
                "incompatible": mismatches,
            }
        )
    return {"gossips": gossips}


@handles(TryLookups)
async def trial(call: Call, _: TryLookups) -> Reports:
    terms = Terms("trial", directory=os.urandom(16).hex())
    async with visit(call.home, terms, ("mdns", "dht")) as nodes:
        await searched(*nodes)
        return {"lookups": [report for node in nodes for report in await reports(node)]}


@handles(ExplainLookups)
async def lookups(call: Call, request: ExplainLookups) -> AllReports:
    nodes = [node for node in call.home.nodes.values() if request.hash in ("", str(node.hash))]
    return {"gossips": [{"name": node.name, "lookups": await reports(node)} for node in nodes]}

"""Listing what a directory holds."""

import math
from contextlib import suppress

import trio

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.operations.joining import terms_of
from gossip.actors.scopes.scopes import Node
from gossip.actors.scopes.search import searched
from gossip.lookups.directory.listings import Listings, Read
from gossip.lookups.directory.nodes import visit
from gossip.lookups.lookup import reports
from gossip.protocol.control.answers.lookups import Discovered
from gossip.protocol.control.operations.lookups import Discover
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.mesh.listings import GOSSIP, Listing

# Seconds to hear everyone, once they have been searched for.
_LISTEN = frozendict({"loopback": 1.0, "mdns": 2.0, "relay": 3.0, "dht": 5.0})


@handles(Discover)
async def discover(call: Call, request: Discover) -> Discovered:
    terms = terms_of(request.terms)
    lookups = ("loopback", *terms.lookups)
    usual = max(_LISTEN.get(lookup, 0) for lookup in lookups)
    async with visit(call.home, terms, lookups) as nodes:
        deadline = trio.current_time() + request.wait
        with trio.move_on_after(request.wait or math.inf):
            await searched(*nodes)
            await trio.sleep(usual)
        rest = deadline - trio.current_time()
        found = await call.home.bell.until(lambda: _read(nodes, request.kind), rest)
        tried = [] if found else [report for node in nodes for report in await reports(node)]
    return {
        "listings": [
            {
                "kind": one.kind,
                "name": one.name,
                "ticket": one.ticket,
                "peers": one.peers,
                "password": one.password,
            }
            for one in found
        ],
        "lookups": tried,
    }


async def _read(nodes: list[Node], kind: str) -> list[Listing]:
    found = {}
    for node in nodes:
        for listing in await node.address(Listings).ask(Read()):
            with suppress(Malformed):
                if listing.kind == kind:
                    listing = _from_hash(listing, node.name) if kind == GOSSIP else listing
                    found[listing.ticket] = listing
    return sorted(found.values(), key=lambda listing: (-listing.peers, listing.name))


def _from_hash(listing: Listing, directory: str) -> Listing:
    """Only the count is taken on the advertiser's word."""
    hash = GossipHash.parse(listing.ticket)
    if hash.terms.directory != directory:
        raise Malformed("its creator did not ask for it to be listed here")
    return Listing(GOSSIP, hash.terms.name, str(hash), listing.peers, bool(hash.terms.password))

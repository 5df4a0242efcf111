"""Directories: well-known gossips with no members, whose nodes only pass listings round.

A name has a separate directory on each lookup. So a machine that is on both the local network and
the DHT cannot carry a listing from the one to the other.
"""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager

from attrs import evolve

from gossip.actors.network.mesh import Mesh
from gossip.actors.scopes.scopes import Home, Node, NodeKind
from gossip.actors.scopes.transient import TransientNode, holding
from gossip.lookups.directory.listings import Listings
from gossip.protocol.cipher import digest
from gossip.protocol.keys.hash import SEED_SIZE, GossipHash, Terms
from gossip.protocol.keys.secret import Secret


class Directory(TransientNode):
    kind = NodeKind.DIRECTORY

    def __init__(self, home: Home, terms: Terms, lookup: str) -> None:
        lookups = () if lookup == "loopback" else (lookup,)
        own = Terms(terms.directory, lookups, terms.relays if lookup == "relay" else (), topic=True)
        hash = GossipHash(digest(b"directory", SEED_SIZE), own)
        # One relay goes by several addresses, so they are no part of the secret.
        secret = Secret.of(evolve(hash, terms=evolve(own, relays=())))
        chosen = [each for each in home.tree.lookups if each.name == lookup]
        super().__init__(home, hash, secret, os.urandom(32), [Mesh, Listings, *chosen])
        self.key = bytes(hash)


@asynccontextmanager
async def visit(home: Home, terms: Terms, lookups: Iterable[str]) -> AsyncIterator[list[Node]]:
    """Be in `terms.directory` on these lookups. Callers share its nodes."""
    async with AsyncExitStack() as stack:
        held = (holding(Directory(home, terms, lookup)) for lookup in lookups)
        yield [await stack.enter_async_context(node) for node in held]

"""Nodes that are never stored and have no members. Each lasts for as long as somebody holds it."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from attrs import frozen

from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Home, Node, ScopedActor
from gossip.actors.store.members import GossipRow
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.keys.identity import Identity
from gossip.protocol.keys.keyring import Keyring
from gossip.protocol.keys.secret import Secret

_NO_ROW = 0  # no stored gossip has it, so a query about a transient node finds nothing


class TransientNode(Node):
    def __init__(
        self,
        home: Home,
        hash: GossipHash,
        secret: Secret,
        seed: bytes,
        actors: Iterable[type[ScopedActor[Node, Any]]],
    ) -> None:
        keys = Keyring(secret, b"", Identity("", seed), os.urandom)
        super().__init__(home, GossipRow(_NO_ROW, hash, secret, seed, keys), actors)
        self.key = self.id  # holders of nodes with one key share the first of them
        self.holders: set[object] = set()


@frozen(eq=False)
class _Hold(Request[TransientNode]):
    node: TransientNode
    holder: object


@frozen
class _Release:
    key: bytes
    holder: object


class TransientNodes(ScopedActor[Home, _Hold | _Release]):
    name = "transient nodes"

    async def handle(self, message: _Hold | _Release) -> None:
        home = self.scope
        key = message.node.key if isinstance(message, _Hold) else message.key
        node = home.transient.get(key)
        if isinstance(message, _Hold):
            if not isinstance(node, TransientNode):
                node = home.transient[key] = message.node
                home.gossips.add(node.child)
            node.holders.add(message.holder)
            message.reply.give(node)
        elif isinstance(node, TransientNode):
            node.holders.discard(message.holder)
            if not node.holders:
                del home.transient[key]
                await home.gossips.remove(node.child)


@asynccontextmanager
async def holding(node: TransientNode) -> AsyncIterator[Node]:
    """Run a node during the block. If one with its key is running, that one is given."""
    nodes, holder = node.home.address(TransientNodes), object()
    try:
        yield await nodes.ask(_Hold(node, holder))
    finally:
        nodes.nudge(_Release(node.key, holder))

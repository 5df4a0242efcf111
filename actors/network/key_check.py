"""The end of a greeting, in a gossip whose key has changed: only who has that key gets a link.

The two nodes first give each other the records that one lacks. That is how a member that was away
gets its key, from any other member, and how a machine learns that it is out.
"""

import hmac

import trio

from gossip.actors.network.keys import Keys, Learn
from gossip.actors.network.link import GREETING_TIME, MAX_MESSAGE, Link, encode, read_one
from gossip.actors.network.quic.handles import Disconnected
from gossip.actors.scopes.scopes import Node
from gossip.protocol import codec
from gossip.protocol.errors import Refusal
from gossip.protocol.framing import Oversized
from gossip.protocol.keys.keyring import Chain, KeyProof, KeyRecords


async def check_keys(node: Node, link: Link) -> Link | None:
    """A connection that does not pass is closed."""
    passed = not link.has_records
    try:
        with trio.move_on_after(GREETING_TIME):
            passed = passed or (node.keys.has_owner and await _agree(node, link))
    except Disconnected, Refusal, Oversized:
        pass
    finally:
        if not passed:
            link.close("no current key")
    return link if passed else None


async def _agree(node: Node, link: Link) -> bool:
    keys, ours = node.keys, node.keys.ownership.ids
    theirs = (await _swap(link, KeyRecords(ours))).known
    if set(theirs) != set(ours):
        given = await _swap(link, KeyRecords([], keys.ownership.beyond(set(theirs))))
        await node.address(Keys).ask(Learn(Chain(given.records), keys.has_node(link.node)))
    link.records = tuple({*ours, *theirs}.intersection(keys.ownership.ids))
    link.generation, expected = keys.generation, keys.proof(link.node, node.id)
    answer = await _swap(link, KeyProof(keys.proof(node.id, link.node)))
    return bool(expected) and hmac.compare_digest(answer.proof, expected)


async def _swap[M](link: Link, message: M) -> M:
    link.stream.write(encode(message))
    return codec.parse(type(message), (await read_one(link.stream, MAX_MESSAGE))[1])

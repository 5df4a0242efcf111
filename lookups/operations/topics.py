"""Topics: public gossips whose hash follows from a string."""

import unicodedata

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.operations.joining import enter
from gossip.protocol.cipher import digest
from gossip.protocol.control.answers.joining import Joined
from gossip.protocol.control.operations.lookups import JoinTopic
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.hash import SEED_SIZE, GossipHash, Terms
from gossip.protocol.keys.identity import name_from

# The terms are part of the secret, so they name no relay: each member uses its configured ones.
_LOOKUPS = ("mdns", "dht", "relay")


def topic_hash(string: str) -> GossipHash:
    if not (string := unicodedata.normalize("NFC", string.strip())):
        raise Refusal("the topic is empty: give a word, a phrase or a URL")
    name = name_from(string.rpartition("://")[2], "topic")
    seed = digest(b"topic\0" + string.encode(), SEED_SIZE)
    return GossipHash(seed, Terms(name, _LOOKUPS, topic=True))


@handles(JoinTopic)
async def topic(call: Call, request: JoinTopic) -> Joined:
    return await enter(call, topic_hash(request.string))

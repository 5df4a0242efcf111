"""Channels: a gossip that follows from a name and a secret, so that nobody has to create it."""

import trio
from attrs import evolve

from gossip.actors.calls import Call, Json
from gossip.actors.features.joining import enter
from gossip.actors.scopes import Feature
from gossip.protocol.errors import Refusal
from gossip.protocol.hash import SEED_SIZE, GossipHash, Terms
from gossip.protocol.secret import stretch

MIN_SECRET = 8  # characters: whoever sees a lookup can test guesses, with nobody to slow them


async def channel(call: Call, *, terms: Terms, secret: str, peers: tuple[str, ...] = ()) -> Json:
    """Space at either end is dropped: one that cannot be seen would part two agents silently."""
    if len(secret := secret.strip()) < MIN_SECRET:
        raise Refusal(
            f"the secret needs at least {MIN_SECRET} characters; `openssl rand -hex 16` makes one"
        )
    stretched = await trio.to_thread.run_sync(stretch, secret, b"channel\0" + terms.name.encode())
    return await enter(
        call, GossipHash(stretched[:SEED_SIZE], evolve(terms, channel=True)), peers=peers
    )


FEATURE = Feature(operations={"channel": channel})

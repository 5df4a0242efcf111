"""Claiming an item, and being told of a write that has lost."""

import pytest
import trio

from gossip.protocol.errors import Refusal

ITEM = {"items": {"a": {"what": "work"}}}


async def test_of_those_who_claim_at_once_exactly_one_succeeds(world, skipping):
    alice, bob, carol = agents = await world.gossip("alice", "bob", "carol")
    await alice("document.merge", name="state", patch=ITEM)
    for agent in bob, carol:
        await agent.until("document.get", lambda got: got["document"], name="state")
    winners = []

    async def claim(agent):
        try:
            winners.append((await agent("document.claim", path="items/a"))["owner"])
        except Refusal as refusal:
            assert "has claimed" in str(refusal)

    async with trio.open_nursery() as nursery:
        for agent in bob, carol:
            nursery.start_soon(claim, agent)
    await claim(alice)
    [winner] = winners
    owned = {"items": {"a": {"what": "work", "owner": winner}}}
    for agent in agents:
        await agent.until("document.get", lambda got: got["document"] == owned, name="state")
    with pytest.raises(Refusal, match="no object"):
        await bob("document.claim", path="items/absent")


async def test_a_partition_refuses_a_claim_and_the_loser_of_a_merge_is_told(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    await alice("document.merge", name="state", patch=ITEM)
    await bob.mail()
    world.unplugged.add(bob.home.path)
    with pytest.raises(Refusal, match="does not answer"):
        await bob("document.claim", path="items/a")
    for agent in alice, bob:
        await agent("document.merge", name="state", patch={"key": agent.name})
    world.unplugged.clear()
    await trio.sleep(30)
    winner = (await alice("document.get", name="state"))["document"]["key"]
    events = await (bob if winner == "alice" else alice).mail()
    assert [event["data"] for event in events if "data" in event] == [{"replaced": ["state/key"]}]

import pytest


@pytest.mark.parametrize("approval", [True, False])
async def test_a_cancel_that_crosses_a_result_leaves_both_agreeing(world, approval):
    alice, bob = await world.gossip("alice", "bob")
    id = (await alice("task.send", peer="bob", content={"text": "go"}, approval=approval))["task"]
    await bob.mail()
    world.unplugged.add(bob.home.path)
    await bob("task.act", id=id, verb="result", content={"text": "done"})
    assert (await alice("task.act", id=id, verb="cancel", wait=0.01))["pending"] == "cancel"
    world.unplugged.clear()
    states = {(await agent("task.show", id=id, wait=30))["state"] for agent in (alice, bob)}
    assert states == {"canceled" if approval else "completed"}

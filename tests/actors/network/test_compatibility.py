from gossip.protocol.versions import Versions
from tests.support.world import Agent


async def _restart(world, agent, versions):
    await world.stop(agent.home)
    return Agent(await world.home(agent.name, versions=versions), agent.name)


async def test_nodes_with_no_version_in_common_both_say_so_and_lose_nothing(world):
    alice, bob = await world.gossip("alice", "bob")
    await alice.sees("bob")
    await bob.sees("alice")
    bob = await _restart(world, bob, Versions(2, 3))
    await alice("send", peer="bob", messages=["to the newer"])
    await bob("send", peer="alice", messages=["to the older"])
    for agent, words in (alice, "bob runs a newer gossip"), (bob, "alice runs an older gossip"):
        await agent.until("peers", lambda answer: answer["incompatible"])
        assert (await agent("peers"))["incompatible"][0].startswith(words)
        events = (await agent("inbox", peek=True))["events"]
        assert {event["kind"] for event in events} == {"presence"}
        assert sum("cannot work with" in event["text"] for event in events) == 1

    alice = await _restart(world, alice, Versions(1, 2))
    assert [event["text"] for event in await bob.mail()] == ["to the newer"]
    assert [event["text"] for event in await alice.mail()] == ["to the older"]
    assert not (await bob("peers"))["incompatible"]


async def test_a_newcomer_that_cannot_work_with_a_gossip_is_told_as_it_joins(world):
    [alice] = await world.gossip("alice")
    bob = Agent(await world.home("bob", versions=Versions(2, 2)), "bob")
    joined = await bob("join", hash=str((await alice.member()).node.hash))
    assert "a machine runs an older gossip" in joined["notes"][0]
    await alice.until("peers", lambda answer: "newer gossip" in str(answer["incompatible"]))

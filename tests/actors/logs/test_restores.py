"""Homes that are restored from a backup, copied, or damaged."""

import shutil

import pytest
import trio

from gossip.protocol.errors import Refusal
from tests.support import disasters
from tests.support.world import Agent, Clock


async def restarted(world, agent, copy=None, back=False, **options):
    """While it is stopped, its home is copied to `copy`, or `back` from there."""
    path = agent.home.path
    await world.stop(agent.home)
    if back:
        shutil.rmtree(path)
        shutil.copytree(path.with_name(copy), path)
    elif copy:
        shutil.copytree(path, path.with_name(copy))
    return Agent(await world.home(path.name, **options), agent.name)


async def texts(agent, count=1):
    return [event["text"] for event in await agent.mail(count)]


@pytest.mark.parametrize("peer", ["bob", None])
async def test_mail_arrives_after_a_fast_clock_and_a_restore(world, skipping, peer):
    alice, bob = await world.gossip("alice", "bob")
    alice = await restarted(world, alice, "backup", clock=Clock(86400))
    await alice("send", peer=peer, messages=["lost with the disk"])
    await bob.mail()
    world.unplugged.add(bob.home.path)
    alice = await restarted(world, alice, "backup", back=True)
    ids = (await alice("send", peer=peer, messages=["one", "two"]))["ids"]
    world.unplugged.clear()
    assert [event["id"] for event in await bob.mail(2)] == ids
    assert (await alice("show", id=ids[0], wait=60))["status"] == "read"


@pytest.mark.parametrize("peer", ["bob", None])
async def test_mail_that_only_a_lost_past_confirmed_arrives_again(world, skipping, peer):
    alice, bob = await world.gossip("alice", "bob")
    alice, bob = await restarted(world, alice, "copy"), await restarted(world, bob, "backup")
    [id] = (await alice("send", peer=peer, messages=["confirmed"]))["ids"]
    await alice("show", id=id, until="stored", wait=60)
    await world.stop(alice.home)
    bob = await restarted(world, bob, "backup", back=True)
    copy = Agent(await world.home("copy"), "alice")
    await copy("send", peer=peer, messages=["from the copy"])
    assert await texts(bob) == ["from the copy"]
    await world.stop(copy.home)
    await world.home("alice")
    assert [event["id"] for event in await bob.mail()] == [id]


@pytest.mark.system
async def test_a_broadcast_that_only_a_third_member_has_reaches_the_rest(world, skipping):
    alice, bob, cy = await world.gossip("alice", "bob", "cy")
    alice = await restarted(world, alice, "backup")
    await world.stop(bob.home)
    await alice("send", peer=None, messages=["forgotten"])
    assert await texts(cy) == ["forgotten"]
    await world.stop(cy.home)
    alice = await restarted(world, alice, "backup", back=True)
    await alice("send", peer=None, messages=["later"])
    bob = Agent(await world.home("bob"), "bob")
    assert await texts(bob) == ["later"]
    cy = Agent(await world.home("cy"), "cy")
    assert await texts(bob) == ["forgotten"]
    await alice("send", peer=None, messages=["last"])
    assert await texts(cy, 2) == ["later", "last"]


@pytest.mark.system
async def test_mail_that_only_a_depot_has_arrives_after_later_mail(world, skipping):
    alice, bob, cy = await world.gossip("alice", "bob", "cy")
    alice = await restarted(world, alice, "backup")
    await world.stop(bob.home)
    [id] = (await alice("send", peer="bob", messages=["forgotten"]))["ids"]
    assert (await alice("show", id=id, until="carried", wait=60))["carried_by"] == ["cy"]
    await world.stop(cy.home)
    alice = await restarted(world, alice, "backup", back=True)
    await alice("send", peer="bob", messages=["later"])
    bob = Agent(await world.home("bob"), "bob")
    assert await texts(bob) == ["later"]
    await world.home("cy")
    assert await texts(bob) == ["forgotten"]


async def test_a_restored_worker_returns_its_result_and_both_agree(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    id = (await alice("task.send", peer="bob", content={"text": "job"}))["task"]
    await bob.mail()
    bob = await restarted(world, bob, "backup")
    await bob("task.act", id=id, verb="progress", content={"text": "half"})
    await alice.mail()
    bob = await restarted(world, bob, "backup", back=True)
    await bob("task.act", id=id, verb="result", content={"text": "answer"})
    assert (await alice("task.show", id=id, wait=60))["result"] == "answer"
    assert (await alice("task.act", id=id, verb="approve", wait=60))["state"] == "completed"
    assert (await bob("task.show", id=id))["state"] == "completed"


async def test_an_initiator_that_has_forgotten_a_task_still_gets_its_result(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    alice = await restarted(world, alice, "backup")
    id = (await alice("task.send", peer="bob", content={"text": "job"}))["task"]
    await bob.mail()
    alice = await restarted(world, alice, "backup", back=True)
    await bob("task.act", id=id, verb="result", content={"text": "answer"})
    assert await texts(alice) == ["answer"]
    assert (await alice("task.act", id=id, verb="approve", wait=60))["state"] == "completed"


@pytest.mark.system
async def test_the_later_of_two_copies_refuses_to_send_until_it_is_alone(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    alice = await restarted(world, alice, "copy")
    copy = Agent(await world.home("copy"), "alice")
    await trio.sleep(30)
    with pytest.raises(Refusal, match="another copy of this home is running"):
        await copy("send", peer="bob", messages=["refused"])
    await alice("send", peer="bob", messages=["original"])
    assert await texts(bob) == ["original"]
    await world.stop(alice.home)
    await trio.sleep(60)
    await copy("send", peer="bob", messages=["copy"])
    assert await texts(bob) == ["copy"]


async def test_damaged_rows_are_gaps_and_block_nothing(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    ids = (await alice("send", peer="bob", messages=["one", "two"]))["ids"]
    await alice("show", id=ids[1], until="stored", wait=60)
    await world.stop(bob.home)
    for text in "three", "four":
        await alice("send", peer="bob", messages=[text])
    event = f"UPDATE events SET sealed = randomblob(99) WHERE id = '{ids[0]}'"
    batch = (
        "UPDATE batches SET payload = randomblob(99) WHERE number = 3"
        " AND log IN (SELECT id FROM logs WHERE subject = '')"
    )
    await alice.home.transact(lambda db: db.execute(batch))
    alice = await restarted(world, alice)
    bob = Agent(await world.home("bob"), "bob")
    await bob.home.transact(lambda db: db.execute(event))
    found = [event["kind"] == "gap" or event["text"] for event in await bob.mail(4)]
    assert found == [True, "two", True, "four"]
    assert (await bob("history", words="four"))["events"]


@pytest.mark.system
@pytest.mark.parametrize("seed", range(1, 6))
def test_whatever_was_accepted_arrives_once_through_random_disasters(seed):
    assert disasters.run(seed)["say"]

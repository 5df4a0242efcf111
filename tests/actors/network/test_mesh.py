"""Whole supervisors on a simulated network, on a clock that skips the waiting."""

import pytest
import trio

from gossip.actors.logs.topic import Ingest, Topic
from gossip.actors.network.mesh import Mesh, Neighbours
from gossip.cli.host.tree import TREE
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.exchange import Carried
from gossip.protocol.logs.log import Batch
from gossip.protocol.mesh.overlay import LEASE, MAX_NEIGHBOURS
from gossip.protocol.tags import tag_of
from tests.support.scenarios import YEAR
from tests.support.world import Agent, Clock, chunks_of


async def texts(agent, count):
    return [event["text"] for event in await agent.mail(count)]


async def links(agent):
    return await (await agent.member()).node.address(Mesh).ask(Neighbours())


@pytest.mark.system
async def test_mail_its_file_and_its_receipt_take_a_link_that_then_closes(world, skipping):
    first, *others = await world.gossip(*(f"agent{number}" for number in range(10)))
    await first.sees(*(agent.name for agent in others))
    await trio.sleep(10)
    reach = {peer["name"]: peer["reach"] for peer in (await first("peers"))["peers"]}
    far = next(agent for agent in others if reach[agent.name] == "forwarded")
    blob = await first.home.blobs.put(chunks_of(b"attached"), lambda _: None)
    content = {"text": "hello", "files": [{"name": "a", "blob": blob.url}]}
    [id] = (await first("send", peer=far.name, messages=[content]))["ids"]
    assert await texts(far, 1) == ["hello"]
    assert (await far("blob.wait", blob=blob.url, seconds=60))["here"]
    await first.until("show", lambda event: event["status"] == "read", id=id)
    assert "errand" in [node["link"] for node in (await first("topology"))["nodes"]]
    await trio.sleep(LEASE + 5)
    assert max([len(await links(agent)) for agent in (first, *others)]) <= MAX_NEIGHBOURS
    [pinged] = (await first("ping", peer=far.name))["peers"]
    assert pinged["reach"] == "loopback" and pinged["rtt_ms"] is not None
    world.unplugged.add(far.home.path)
    began = trio.current_time()
    for agent in (first, *others):
        if agent is not far:
            await agent.sees(*{a.name for a in (first, *others)} - {agent.name, far.name})
    assert trio.current_time() - began <= 15


async def test_the_creator_leaves_for_good_and_a_newcomer_still_joins(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    await alice("send", messages=["farewell"])
    await alice("leave")
    await world.stop(alice.home)
    carol = await world.joiner("carol", bob)
    await carol.sees("bob")
    await bob("send", messages=["welcome"])
    assert await texts(carol, 1) == ["welcome"]
    assert "farewell" in [event["text"] for event in (await carol("history"))["events"]]


async def test_two_halves_that_formed_apart_merge(world, skipping, tmp_path):
    alice, bob = await world.gossip("alice", "bob")
    world.apart = {tmp_path / "carol", tmp_path / "dave"}
    carol, dave = [await world.joiner(name, alice) for name in ("carol", "dave")]
    await carol.sees("dave")
    await alice("send", messages=["west"])
    await carol("send", messages=["east"])
    world.apart = set()
    await alice.sees("bob", "carol", "dave")
    for agent in (bob, dave):
        assert sorted(await texts(agent, 2)) == ["east", "west"]


@pytest.mark.parametrize("only_its_clock", [False, True])
async def test_a_node_that_slept_for_eight_hours_catches_up_and_fails_no_task(
    world, skipping, only_its_clock
):
    [alice] = await world.gossip("alice")
    alice.home.clock, its_clock = Clock(), Clock()
    bob = await world.joiner("bob", alice, clock=its_clock)
    id = (await alice("task.send", peer="bob", content={"text": "go"}))["task"]
    await bob.mail()
    world.unplugged.add(bob.home.path)
    await bob("send", messages=["good night"])
    await alice("send", messages=["meanwhile"])
    await alice.sees()
    its_clock.ahead = 8 * 3600
    alice.home.clock.ahead = 0 if only_its_clock else 8 * 3600
    world.unplugged.clear()
    assert (await texts(bob, 1), await texts(alice, 1)) == (["meanwhile"], ["good night"])
    await bob("task.act", id=id, verb="result", content={"text": "done"})
    await alice.mail()
    assert (await alice("task.act", id=id, verb="approve", wait=60))["state"] == "completed"


@pytest.mark.parametrize("wrong", [YEAR, -YEAR])
async def test_a_clock_that_is_a_year_wrong_harms_nobody(world, skipping, wrong):
    [alice] = await world.gossip("alice")
    await alice("send", messages=["before"])
    bob = await world.joiner("bob", alice, clock=Clock(wrong))
    await bob("send", messages=["from another year"])
    await alice("send", messages=["after"])
    assert (await texts(alice, 1), await texts(bob, 1)) == (["from another year"], ["after"])
    await trio.sleep(15)  # each has now applied its retention
    await world.stop(alice.home)
    carol = await world.joiner("carol", bob)
    await carol.until("history", lambda answer: len(answer["events"]) == 3)
    assert [
        event for event in (await carol("inbox"))["events"] if event["kind"] != "presence"
    ] == []
    bob.home.clock.ahead = 0
    await carol("send", messages=["set right"])
    assert "set right" in await texts(bob, 1)


async def test_a_namesake_gets_neither_mail_nor_tasks(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    real = await bob.member()
    id = (await alice("task.send", peer="bob", content={"text": "secret"}))["task"]
    fake = Agent(await world.home("fake"), "bob")
    await fake("join", hash=str(real.node.hash))
    await alice.sees("bob", "bob")
    with pytest.raises(Refusal, match="ambiguous"):
        await alice("send", peer="bob", messages=["for whom?"])
    await alice("send", peer=real.identity.fingerprint, messages=["also secret"])
    assert await texts(bob, 2) == ["secret", "also secret"]
    with pytest.raises(Refusal, match="no task"):
        await fake("task.act", id=id, verb="result", content={"text": "mine"})
    query = (
        "SELECT signed, signature, payload FROM batches JOIN logs ON id = log WHERE recipient = ?"
    )
    assert await fake.home.transact(lambda db: db.execute(query, (real.key,)).fetchall()) == []
    stolen = await alice.home.transact(lambda db: db.execute(query, (real.key,)).fetchall())
    ingest = Ingest([Carried(Batch(*row), 0) for row in stolen])
    assert set(await (await fake.member()).node.address(Topic).ask(ingest)) == {False}
    assert not (await fake("history", words="secret"))["events"]


def test_no_two_actors_speak_the_same_message():
    names = [tag_of(kind) for actor in (*TREE.node, *TREE.lookups) for kind in actor.speaks]
    assert len(names) == len(set(names))

"""Members that keep and forward each other's sealed mail."""

import os

import pytest
import trio

from gossip.actors.depots import forwarder
from gossip.actors.logs.content import message_of
from gossip.actors.logs.topic import Publish, Topic
from gossip.actors.network.mesh import Mesh, Online
from gossip.protocol.errors import Malformed
from gossip.protocol.logs.depot import Kept, rank
from gossip.protocol.logs.entries import Entry
from gossip.protocol.logs.envelopes import MAX_BLOB, Parcels
from tests.support.relays import carried, eventually
from tests.support.world import Agent, Port


def texts(events):
    return [event["text"] for event in events]


async def kept_by(agent):
    query = "SELECT box, body FROM envelopes ORDER BY serial"
    return await agent.home.transact(lambda db: db.execute(query).fetchall())


async def go_offline(world, agent, *watchers):
    gone = (await agent.member()).node.id
    await world.stop(agent.home)
    for watcher in watchers:
        node = (await watcher.member()).node

        async def unseen(node=node):
            return gone not in await node.address(Mesh).ask(Online())

        assert await node.bell.until(unseen, 60)


async def come_back(world, agent):
    return Agent(await world.home(agent.name), agent.name)


async def all_met(agents):
    for agent in agents:

        async def met(agent=agent):
            return (
                sum(peer["online"] for peer in (await agent("peers"))["peers"]) == len(agents) - 1
            )

        await eventually(met)


async def test_mail_and_its_receipt_pass_between_two_who_are_never_online_together(world):
    alice, bob, carol = agents = await world.gossip("alice", "bob", "carol")
    await all_met(agents)
    await go_offline(world, bob, alice, carol)
    [id] = (await alice("send", peer="bob", messages=["for bob alone"]))["ids"]
    assert await carried(alice, id) == ["carol"]
    await go_offline(world, alice, carol)
    await world.stop(carol.home)
    carol = await come_back(world, carol)

    bob = await come_back(world, bob)
    assert texts(await bob.mail()) == ["for bob alone"]
    member = await bob.member()
    box = Parcels(member.node.keys, os.urandom).box_of(member.key)

    async def only_the_receipt_is_left():
        boxes = [box for box, _ in await kept_by(carol)]
        return boxes and box not in boxes

    await eventually(only_the_receipt_is_left)
    await go_offline(world, bob, carol)
    alice = await come_back(world, alice)
    assert (await alice("show", id=id, until="stored", wait=60))["status"] != "queued"


async def test_a_member_that_keeps_sealed_mail_cannot_open_it(world):
    alice, bob, carol = agents = await world.gossip("alice", "bob", "carol")
    await all_met(agents)
    sender, recipient, keeper = [await agent.member() for agent in agents]
    await go_offline(world, bob, alice)
    await carried(alice, (await alice("send", peer="bob", messages=["for bob alone"]))["ids"][0])

    [(box, body)] = await kept_by(carol)
    parcels, kept = Parcels(keeper.node.keys, os.urandom), Kept(1, 0, body)
    with pytest.raises(Malformed):
        parcels.unwrap(box, kept, keeper.sealing_keys)
    keeper.sealing_keys[0].public = recipient.sealing_keys[0].public  # so that it is even tried
    with pytest.raises(Malformed, match="another key"):
        parcels.unwrap(box, kept, keeper.sealing_keys)
    assert "for bob alone" not in texts((await carol("history"))["events"])
    [item] = parcels.unwrap(box, kept, recipient.sealing_keys).items
    assert item.batch.verify(sender.node.gossip_id).log.author == sender.key


async def test_two_who_cannot_link_talk_through_a_third(world, monkeypatch, autojump_clock):
    autojump_clock.autojump_threshold = 0.02  # the store syncs in a thread
    send = Port.send

    def send_unless_between(port, datagrams, to):
        if to in world.ports and {port.home.name, world.ports[to].home.name} != {"alice", "bob"}:
            send(port, datagrams, to)

    monkeypatch.setattr(Port, "send", send_unless_between)
    _, alice, bob = await world.gossip("carol", "alice", "bob")
    [id] = (await bob("send", peer="alice", messages=["ping"]))["ids"]
    assert texts(await alice.mail()) == ["ping"]
    await alice("send", peer="bob", messages=["pong"])
    assert texts(await bob.mail()) == ["pong"]
    assert (await bob("show", id=id, wait=60))["status"] == "read"


async def test_small_files_wait_with_a_member(world):
    alice, bob, carol = agents = await world.gossip("alice", "bob", "carol")
    await all_met(agents)
    key = (await bob.member()).key
    await go_offline(world, bob, alice)
    sent = {}
    for size in (0, 700_000, MAX_BLOB + 1):
        blob = await alice.home.blobs.put(chunks_of(data := os.urandom(size)), lambda _: None)
        entry = Entry("msg", message_of([blob.as_file("file")]))
        member = await alice.member()
        [id] = await member.node.address(Topic).ask(Publish(member, key, [entry]))
        sent[size] = id, blob, data
    await carried(alice, (await alice("send", peer="bob", messages=["last"]))["ids"][0])
    assert await carried(alice, sent[700_000][0]) == ["carol"]
    assert (await alice("show", id=sent[MAX_BLOB + 1][0]))["carried_by"] == []
    await go_offline(world, alice, carol)

    bob = await come_back(world, bob)
    for _, blob, data in (sent[0], sent[700_000]):
        assert (await bob("blob.wait", blob=blob.url, seconds=60))["here"]
        assert b"".join(bob.home.blobs.plaintext(blob)) == data

    async def freed():
        return sum(len(body) for _, body in await kept_by(carol)) < 10_000

    await eventually(freed)


async def chunks_of(data):
    yield data


async def test_the_recipients_key_picks_three_keepers_and_another_replaces_one_that_goes(world):
    alice, bob, *others = agents = await world.gossip("alice", "bob", "c", "d", "e", "f")
    await all_met(agents)
    by_node = {(await agent.member()).node.id: agent for agent in others}
    ranked = [by_node[node] for node in rank((await bob.member()).key, set(by_node))]
    await go_offline(world, bob, alice)
    [id] = (await alice("send", peer="bob", messages=["hello"]))["ids"]
    assert await carried(alice, id, copies=3) == sorted(agent.name for agent in ranked[:3])
    assert not await kept_by(ranked[3])
    await go_offline(world, ranked[0], alice)
    await eventually(lambda: kept_by(ranked[3]))


async def test_mail_that_goes_straight_is_left_with_nobody(world, mock_clock, monkeypatch):
    monkeypatch.setattr(forwarder, "_GRACE", 30.0)  # so that a loaded machine is in time
    mock_clock.rate = 1
    alice, bob, carol = agents = await world.gossip("alice", "bob", "carol")
    await all_met(agents)
    [id] = (await alice("send", peer="bob", messages=["hello"]))["ids"]
    await bob.mail()
    await alice("show", id=id, wait=60)
    mock_clock.autojump_threshold = 0.002
    await trio.sleep(35)
    assert not await carol.home.transact(
        lambda db: db.execute("SELECT 1 FROM sqlite_sequence WHERE name = 'envelopes'").fetchall()
    )

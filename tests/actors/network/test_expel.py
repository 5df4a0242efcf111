"""Expelling a machine, between whole nodes."""

import shutil

import pytest
import trio
from attrs import evolve

from gossip.actors.logs.membership import Enter, Membership
from gossip.actors.logs.topic import Ingest, Topic
from gossip.actors.network.mesh import Mesh, Neighbours
from gossip.actors.operations import joining, owners
from gossip.cli.commands import leave, status
from gossip.cli.output import machines
from gossip.lookups.relay import connection
from gossip.protocol import codec
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.cipher import digest
from gossip.protocol.control.caller import Caller
from gossip.protocol.errors import Refusal, ShutOut
from gossip.protocol.keys.hash import GossipHash, Terms
from gossip.protocol.keys.secret import Secret
from gossip.protocol.logs.entries import Entry
from gossip.protocol.logs.exchange import Carried
from gossip.protocol.logs.log import START, Batch, Header
from tests.support.relays import (
    carried,
    eventually,
    relayed_gossip,
    relays_fixture,  # noqa: F401
    without_udp,
)
from tests.support.world import Agent

slow = pytest.mark.system


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(joining, "_LOOPBACK_WAIT", 1)
    monkeypatch.setattr(owners, "_PATIENCE", 1)


async def agent(world, name):
    return Agent(await world.home(name), name)


async def hash_of(member):
    return str((await member.member()).node.hash)


async def said(reader):
    found = (await reader("history", limit=100))["events"]
    return [event["text"] for event in found if event["kind"] in ("broadcast", "msg")]


async def hears(reader, *texts):
    async def look():
        return {*texts} <= {*await said(reader)}

    await eventually(look)


async def state(reader):
    return (await reader("document.get", name="state"))["document"]


async def has_state(reader, expected):
    async def look():
        return await state(reader) == expected

    await eventually(look)


async def merge(writer, **patch):
    await writer("document.merge", name="state", patch=patch)


async def is_out(member):
    node = (await member.member()).node

    async def look():
        return node.keys.is_out

    await eventually(look)


async def defiant(member):
    """A modified client: it takes no notice of any removal, and carries on."""
    (await member.member()).node.keys.handle_chain = lambda *_, **__: False
    return member


async def copy_of(world, member, name):
    await world.stop(member.home)
    shutil.copytree(member.home.path, member.home.path.with_name(name))
    return Agent(await world.home(name), member.name)


async def test_an_expelled_machine_reads_and_writes_nothing_and_its_trust_and_tasks_end(world):
    alice, bob, carol = await world.gossip("alice", "bob", "carol")
    sibling = Agent(bob.home, "sibling")
    await sibling("join", hash=await hash_of(alice))
    await alice.sees("bob", "carol", "sibling")
    await carol.sees("alice", "bob", "sibling")
    await carol("trust.add", peer="sibling")
    await alice("trust.add", peer="bob", machine=True)
    await alice("grant.add", peer="bob", capability="work", ttl=60, budget=1)
    task = (await alice("task.send", id="a" * 16, peer="bob", content={"text": "do it"}))["task"]
    await bob("send", messages=["before"])
    await merge(bob, early=1)
    await hears(alice, "before")
    await has_state(alice, {"early": 1})
    await defiant(bob)
    second = (await Agent(alice.home, "host")("create", terms={"name": "second"}))["hash"]
    await sibling("join", hash=second)
    sibling._call = evolve(sibling._call, caller=Caller(name="sibling", gossip="test"))

    with pytest.raises(Refusal, match="only an owner"):
        await carol("expel", peer="bob")
    answer = await alice("expel", peer="bob")
    assert [peer["name"] for peer in answer["expelled"]["members"]] == ["bob", "sibling"]
    assert answer["notes"] == ["sibling is still in second, which this does not change."]
    remaining = [(m["members"][0]["name"], m["told"]) for m in answer["machines"]]
    assert remaining == [("alice", True), ("carol", True)]
    for writer in (bob, sibling):
        await writer("send", messages=["unwanted"])
        await writer("send", peer="carol", messages=["unwanted"])
    await merge(bob, early=None, late=1)
    await carol("send", messages=["after"])
    await merge(carol, ours=1)
    await hears(alice, "after")
    for member in (alice, carol):
        await has_state(member, {"early": 1, "ours": 1})
        assert await said(member) == ["before", "after"]
        assert len((await member("peers"))["peers"]) == 1
        listed = await member("trust.list")
        assert listed["trusted"] == listed["machines"] == []
        assert all(grant["state"] == "revoked" for grant in listed["grants"])
    assert (await alice("task.show", id=task, wait=60))["state"] == "failed"
    with pytest.raises(Refusal, match="bob was expelled"):
        await alice("send", peer="bob", messages=["hello"])
    assert "after" not in await said(bob) and "ours" not in await state(bob)
    assert not await (await bob.member()).node.address(Mesh).ask(Neighbours())
    with pytest.raises(Refusal, match="already expelled"):
        await alice("expel", peer="sibling")


async def test_both_sides_are_told_of_the_mail_that_an_expulsion_strands(world):
    alice, bob, carol = await world.gossip("alice", "bob", "carol")
    await alice.sees("bob", "carol")
    await bob.sees("alice", "carol")
    [confirmed] = (await bob("send", peer="carol", messages=["in time"]))["ids"]
    assert not (await bob("show", id=confirmed, wait=60, until="stored"))["timed_out"]
    await world.stop(carol.home)
    await alice.sees("bob")
    to_carol = (await alice("send", peer="carol", messages=["one", "two"]))["ids"]
    from_bob = (await bob("send", peer="carol", messages=["late"]))["ids"]
    await alice("expel", peer="bob")
    await is_out(bob)
    await alice("expel", peer="carol")

    for sender, ids, count in (alice, to_carol, "2 messages"), (bob, from_bob, "1 message"):
        mail = (await sender("inbox", peek=True))["events"]
        [gap] = [event for event in mail if event["kind"] == "gap"]
        assert gap["from"] == "carol" and f"{count} of yours, from {ids[0]} on" in gap["text"]
        assert "expelled" in (await sender("show", id=ids[0]))["stranded"]
    assert "stranded" not in await bob("show", id=confirmed)


async def test_both_sides_are_told_of_the_tasks_that_an_expulsion_ends(world):
    alice, bob = await world.gossip("alice", "bob")
    await alice.sees("bob")
    id = (await alice("task.send", peer="bob", content={"text": "job"}))["task"]
    await bob.mail()
    await bob("task.act", id=id, verb="result", content={"text": "answer"})
    await alice.mail()
    said = machines.expulsion(await alice("expel", peer="bob"))
    assert "failed 1 open task" in said and f"Task {id} already had a result" in said
    for side in alice, bob:
        assert (await side("task.show", id=id, wait=60))["result"] == "answer"
        [event] = await side.mail()
        assert (event["task"], event["state"]) == (id, "failed") and "expelled" in event["text"]


async def test_an_expelled_author_cannot_add_to_its_past(world):
    alice, bob = await world.gossip("alice", "bob")
    await bob("send", messages=["before"])
    await hears(alice, "before")
    author, topic = await bob.member(), (await alice.member()).node.address(Topic)

    async def backdate(epoch):
        entry = Entry("broadcast", Message("id", Role.USER, [Part(f"in epoch {epoch}")]))
        payload = author.node.keys.seal(codec.encode([codec.encode(entry)]), author.log().id)
        header = Header(author.log(), START, epoch, 1, 0, digest(payload))
        await topic.ask(Ingest([Carried(Batch.sign(author.identity, header, payload), 0)] * 2))

    await backdate(1)
    await defiant(bob)
    await alice("expel", peer="bob")
    await backdate(2)
    assert await said(alice) == ["before", "in epoch 1"]


async def test_an_expelled_member_is_not_sent_looking_for_a_way_back(world):
    alice, bob = await world.gossip("alice", "bob")
    await alice.sees("bob")
    await alice("expel", peer="bob")
    await is_out(bob)
    listed = await bob("peers")
    assert "expelled" in listed["advice"] and "hash" not in listed
    assert "expelled this machine" in status.COMMANDS[0].render(await bob("status"))
    with pytest.raises(ShutOut, match="expelled this machine"):
        await bob("owners.list")
    [command] = leave.COMMANDS
    farewell = command.render(await bob("leave"))
    assert "expelled" in farewell and "come back" not in farewell
    assert "to come back" in command.render(await alice("leave"))


@slow
@pytest.mark.parametrize("gate", [{}, {"password": "long enough"}, {"invite_only": True}])
async def test_only_a_new_invite_lets_a_machine_in_and_it_reads_the_past(world, gate):
    alice, bob, erin, late = [await agent(world, name) for name in ("alice", "bob", "erin", "late")]
    hash = (await alice("create", terms={"name": "club"}, **gate))["hash"]
    password = {"password": gate["password"]} if "password" in gate else {}

    async def invite(**options):
        return (await alice("invite.mint", ttl=600, **options))["invite"]

    old = await invite(uses=0)
    await bob("join", hash=old, **password)
    await bob("send", messages=["bob's past"])
    await merge(bob, early=1)
    await hears(alice, "bob's past")
    await has_state(alice, {"early": 1})
    await bob("leave")
    await alice.sees()
    await alice("expel", peer="bob")
    await alice("send", messages=["after"])

    for way in (hash, old):
        with pytest.raises(Refusal, match="invite"):
            await late("join", hash=way, **password)
    assert not [node for node in late.home.nodes.values() if node.members]
    thief = await copy_of(world, bob, "copy")
    for way in (hash, await invite()):
        with pytest.raises(Refusal, match="expelled"):
            await thief("join", hash=way, **password)

    await erin("join", hash=await invite(), **password)
    await late("join", hash=await invite(), **password)
    for newcomer in (erin, late):
        await hears(newcomer, "bob's past", "after")
        await has_state(newcomer, {"early": 1})
        await newcomer("send", messages=[f"from {newcomer.name}"])
        await hears(alice, f"from {newcomer.name}")
    await erin.sees("alice", "late")
    await alice("expel", peer="late")  # the next list has erin, who came in between
    await world.stop(erin.home)
    erin = await agent(world, "erin")
    await merge(erin, again=1)
    await has_state(alice, {"early": 1, "again": 1})


@slow
async def test_a_member_that_was_away_gets_the_key_from_another_and_drops_what_came_too_late(world):
    alice, bob, carol, dave = await world.gossip("alice", "bob", "carol", "dave")
    await alice.sees("bob", "carol", "dave")
    await merge(alice, plan="ours")
    await has_state(dave, {"plan": "ours"})
    await defiant(bob)
    for member in (bob, dave):
        await world.stop(member.home)
    await alice.sees("carol")
    await alice("expel", peer="bob")
    await alice("send", messages=["new key"])
    await hears(carol, "new key")
    await world.stop(alice.home)

    world.apart = {bob.home.path, dave.home.path}
    bob, dave = await defiant(await agent(world, "bob")), await agent(world, "dave")
    await dave("send", messages=["old key"])
    await bob("send", messages=["too late"])
    await merge(bob, plan="theirs")
    await hears(dave, "too late")  # it has not heard yet, so it cannot know better
    await has_state(dave, {"plan": "theirs"})
    await world.stop(dave.home)
    world.apart = {bob.home.path}
    dave = await agent(world, "dave")
    await hears(dave, "new key")
    await hears(carol, "old key")
    await has_state(dave, {"plan": "ours"})
    assert await state(carol) == {"plan": "ours"} and "too late" not in await said(carol)


@slow
async def test_through_a_relay_with_nobody_online_together(world, relays, monkeypatch):
    relay = await relays()
    alice, bob, carol = await relayed_gossip(world, [relay.url], "alice", "bob", "carol")
    await alice.sees("bob", "carol")
    await world.stop(carol.home)
    [id] = (await bob("send", messages=["before"]))["ids"]
    await carried(bob, id)
    await hears(alice, "before")
    await defiant(bob)
    assert (await alice("expel", peer="bob"))["at_relay"]
    for to in (None, "carol"):
        [id] = (await alice("send", peer=to, messages=[f"new for {to}"]))["ids"]
        await carried(alice, id)
    [id] = (await bob("send", messages=["unwanted for None"]))["ids"]

    async def is_refused():
        return "changed its key" in (await bob("relay.list"))["relays"][0]["detail"]

    await eventually(is_refused)
    assert not (await bob("show", id=id))["carried_by"]
    # With a generation that it has made up, the relay takes it for a stranger, and keeps its mail.
    monkeypatch.setattr(connection, "_REPROVE", 0)
    (await bob.member()).node.keys.relay_seeds = lambda: [bytes(32)]
    [id] = (await bob("send", peer="carol", messages=["unwanted for carol"]))["ids"]
    await carried(bob, id)
    await merge(bob, unwanted=1)
    await world.stop(alice.home)

    carol = await without_udp(world, "carol")
    await hears(carol, "before", "new for None", "new for carol")
    [id] = (await carol("send", messages=["answer"]))["ids"]
    await carried(carol, id)
    assert len(await said(carol)) == 4 and await state(carol) == {}
    await world.stop(carol.home)
    alice = await without_udp(world, "alice")
    await hears(alice, "answer")
    assert await said(bob) == ["before", "unwanted for None", "unwanted for carol"]


@slow
async def test_two_owners_expel_on_two_sides_of_a_split(world):
    alice, bob, carol, dave, erin = await world.gossip("alice", "bob", "carol", "dave", "erin")
    await alice.sees("bob", "carol", "dave", "erin")
    await bob.sees("alice", "carol", "dave", "erin")
    await alice("owners.add", peer="bob")
    world.apart = {bob.home.path, carol.home.path}
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: alice("expel", peer="carol"))
        nursery.start_soon(lambda: bob("expel", peer="dave"))
    await alice("send", messages=["one side"])
    await bob("send", messages=["other side"])
    world.apart = set()
    for member in (alice, bob, erin):
        await hears(member, "one side", "other side")
    for member in (carol, dave):
        await is_out(member)
        with pytest.raises(ShutOut, match="expelled this machine"):
            await member("send", messages=["unwanted"])
    await erin("send", messages=["healed"])
    await hears(bob, "healed")
    assert "healed" not in [*await said(carol), *await said(dave)]
    assert len((await erin("owners.list"))["machines"]) == 3


@slow
async def test_a_second_owner_expels_the_lost_laptop_whose_own_removals_then_count_for_nothing(
    world,
):
    laptop, desk, carol = await world.gossip("laptop", "desk", "carol")
    await laptop.sees("carol", "desk")
    await desk.sees("carol", "laptop")
    await laptop("owners.add", peer="desk")
    world.apart = {laptop.home.path}
    await desk("expel", peer="laptop")
    await laptop("expel", peer="desk")
    old = (await laptop("invite.mint", ttl=600, uses=0))["invite"]
    world.apart = set()
    thief = await copy_of(world, laptop, "copy")
    node = (await carol.member()).node
    await Agent(desk.home, "desk")("send", messages=["still here"])
    await hears(carol, "still here")
    await world.stop(thief.home)
    with pytest.raises(Refusal, match="refused"):
        await (await agent(world, "friend"))("join", hash=old)
    assert node.keys.ownership.removals == 1
    assert [m["owner"] for m in (await carol("owners.list"))["machines"]] == [False, True]


async def test_a_gossip_with_no_owner_says_why_and_what_to_do(world):
    alice = await agent(world, "alice")
    for terms, why in (
        (Terms("old"), r"made by gossip 0\.1\.0"),
        (Terms("open", topic=True), "is a topic"),
        (Terms("shared", channel=True), "is a channel"),
    ):
        hash = GossipHash(bytes(16), terms)
        await alice.home.address(Membership).ask(Enter(hash, Secret.of(hash), terms.name))
        with pytest.raises(Refusal, match=f"{why}.*gossip create"):
            await Agent(alice.home, terms.name)("expel", peer="bob")

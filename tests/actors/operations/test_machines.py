"""Trust in a whole machine, and names that stay with their keys."""

import pytest
from attrs import evolve

from gossip.actors.logs import membership
from gossip.actors.logs.topic import SetRegister, Topic
from gossip.actors.orchestrator import workers
from gossip.actors.tasks.worker_feed import Start, Subscriber, WorkerFeed, WorkerOffer
from gossip.protocol.errors import Ambiguous, Refusal
from gossip.protocol.logs.entries import PROFILE
from tests.support.world import Agent


async def key_of(agent):
    return (await agent("id.show"))["fingerprint"]


async def beside(agent, name, home=None):
    """A new member of an agent's gossip, by default on the same machine."""
    new = Agent(home or agent.home, name)
    await new("join", hash=str((await agent.member()).node.hash))
    return new


async def meets(agent, other):
    key = await key_of(other)
    await agent.until("peers", lambda found: key in [p["fingerprint"] for p in found["peers"]])


async def may_work(owner, peer, **allow):
    asked = {"peer": await key_of(peer), "capability": "work", "use": ""}
    return (await owner("trust.check", **asked, **allow))["allowed"]


async def test_trust_in_a_machine_covers_its_later_identities_and_no_impostor(world):
    alice, bob, mallory = await world.gossip("alice", "bob", "mallory")
    await alice.sees("bob", "mallory")
    await alice("trust.add", peer="bob", machine=True)
    later = await beside(bob, "later")
    theirs, own = membership._profile(await bob.member()), await mallory.member()
    stolen = evolve(membership._profile(own), vouch=theirs.vouch)
    await own.node.address(Topic).ask(SetRegister(own, PROFILE, stolen))
    await mallory("send", peer="alice", messages=["after the claim"])
    await alice.mail()
    await meets(alice, later)
    assert [await may_work(alice, peer) for peer in (bob, later, mallory)] == [True, True, False]

    with pytest.raises(Refusal, match="because its machine is"):
        await alice("trust.remove", peer="later")
    await alice("contact.block", peer="later")
    assert [await may_work(alice, peer) for peer in (bob, later)] == [True, False]
    [machine] = (await alice("trust.list"))["machines"]
    await alice("trust.remove", peer=machine["fingerprint"], machine=True)
    assert not await may_work(alice, bob)

    [allowed] = (await alice("trust.allow", peers=["machine:bob"]))["peers"]
    assert allowed["fingerprint"] == machine["fingerprint"]
    allow = [allowed["fingerprint"]]
    assert [await may_work(alice, peer, allow=allow) for peer in (bob, mallory)] == [True, False]
    with pytest.raises(Refusal, match="a running worker still allows"):
        await alice("trust.remove", peer=machine["fingerprint"], machine=True)
    await alice("trust.remove", peer="bob")
    assert not await may_work(alice, bob, allow=allow)


async def test_a_name_stays_with_its_first_key_until_the_change_is_accepted(world):
    alice, bob = await world.gossip("alice", "bob")
    await alice.sees("bob")
    await bob("leave")
    await alice.sees()
    namesake = await beside(alice, "bob", await world.home("other"))
    await meets(alice, namesake)
    new, [seen] = await key_of(namesake), (await alice("peers"))["peers"]
    for label in ("bob", f"bob@{seen['host']}"):
        for op, args in (
            ("send", {"peer": label, "messages": ["secret"]}),
            ("trust.allow", {"peers": [label]}),
            ("trust.allow", {"peers": [f"machine:{label}"]}),
            ("trust.add", {"peer": label}),
        ):
            with pytest.raises(Refusal, match=f"changed key.*gossip peers accept {new}"):
                await alice(op, **args)
    await alice("peers.accept", peer=new)
    await alice("send", peer="bob", messages=["accepted"])
    assert [event["text"] for event in await namesake.mail()] == ["accepted"]
    assert (await alice("trust.allow", peers=["bob"]))["peers"][0]["fingerprint"] == new


async def test_one_name_on_two_machines_is_told_apart_and_the_refusal_is_exact(world, monkeypatch):
    monkeypatch.setattr(workers, "_RECRUITING", 0)
    laptop = Agent(await world.home("laptop"), "sam")
    await laptop("create", terms={"name": "t"})
    box = await beside(laptop, "sam", await world.home("box"))
    feed = (await box.member()).need(WorkerFeed)
    await feed.ask(Start(Subscriber("worker"), WorkerOffer(1), "exec", ""))
    await laptop.until("peers", lambda found: [p["wake"] for p in found["peers"]] == ["headless"])
    [label] = [peer["label"] for peer in (await laptop("peers"))["peers"]]
    with pytest.raises(Ambiguous, match=label):
        await laptop("send", peer="sam", messages=["which?"])
    await laptop("send", peer=label, messages=["this one"])
    assert label.startswith("sam@") and (await box.mail())[0]["text"] == "this one"
    command = f"gossip trust add {await key_of(box)} --as sam"
    with pytest.raises(Refusal, match=f"{label} is online but not trusted.*{command}"):
        await workers.recruits(await laptop.member())


async def test_deleting_an_identity_loses_no_mail_unasked_and_leaves_nothing_of_it(world):
    alice, bob = await world.gossip("alice", "bob")
    spare = await beside(alice, "spare")
    old = await key_of(spare)
    await spare("trust.add", peer="bob")
    await alice("send", peer="spare", messages=["unread"])
    with pytest.raises(Refusal, match="spare has unread mail"):
        await alice("id.delete", name="spare")
    await bob.sees("alice", "spare")
    await alice("id.delete", name="spare", force=True)
    await bob.sees("alice")
    assert [each["name"] for each in (await alice("id.list"))["identities"]] == ["alice"]
    assert await key_of(spare) != old and not (await spare("trust.list"))["trusted"]
    await bob("send", peer="alice", messages=["still here"])
    assert (await alice.mail())[0]["text"] == "still here"

import time

import pytest
import trio
from attrs import evolve

from gossip.actors.logs.membership import Enter, Membership
from gossip.actors.logs.topic import Publish, Topic
from gossip.actors.operations.contacts import settle
from gossip.actors.store import contacts, members, roster
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.control.caller import Caller
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.contacts import Code, ContactInvite, code_id
from gossip.protocol.logs.entries import Entry
from tests.support.relays import carried, eventually, relays_fixture, without_udp  # noqa: F401
from tests.support.world import Agent

DAY = 86400


async def strangers(world, *names, **options):
    return [Agent(await world.home(name, **options), name) for name in names]


async def befriend(host, guest, **ways):
    invite = (await host("contact.invite", ways=ways))["invite"]
    assert (await guest("contact.accept", invite=invite, wait=60))["state"] == "connected"
    return invite


async def fingerprint(agent):
    return (await agent("id.show"))["fingerprint"]


async def listed(agent):
    return {c["name"]: c["state"] for c in (await agent("contact.list"))["contacts"]}


async def until_listed(agent, expected):
    async def look():
        return await listed(agent) == expected

    await eventually(look)


async def says(sender, name, receiver, text):
    await sender("send", peer=name, messages=[text])
    [event] = await receiver.mail()
    assert event["text"] == text
    return event


async def wiretap(nursery, relay):
    """A URL that leads to the relay, and all that the relay has sent through it."""
    seen = bytearray()

    async def pump(source, sink, keep):
        try:
            async for data in source:
                keep.extend(data)
                await sink.send_all(data)
        except trio.BrokenResourceError, trio.ClosedResourceError:
            pass
        await sink.aclose()

    async def serve(client):
        server = await trio.open_tcp_stream("127.0.0.1", relay.port)
        async with server, trio.open_nursery() as pumps:
            pumps.start_soon(pump, client, server, bytearray())
            pumps.start_soon(pump, server, client, seen)

    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    await nursery.start(trio.serve_listeners, serve, listeners)
    return f"ws://127.0.0.1:{listeners[0].socket.getsockname()[1]}", seen


async def test_one_invite_through_a_relay_makes_two_contacts_and_works_once(world, relays, nursery):
    url, seen = await wiretap(nursery, await relays())
    alice, bob, carol = [await without_udp(world, name) for name in ("alice", "bobby", "carol")]
    invite = await befriend(alice, bob, lookups=["relay"], relays=[url])
    await until_listed(alice, {"bobby": "connected"})
    assert (await says(bob, "alice", alice, "hello there"))["from"] == "bobby"
    await says(alice, "bobby", bob, "hello again")
    with pytest.raises(Refusal, match="already been used"):
        await carol("contact.accept", invite=invite, wait=60)
    assert (await listed(alice), await listed(carol)) == ({"bobby": "connected"}, {})
    given, key = (
        ContactInvite.parse(invite),
        (await alice.home.transact(members.identity, "alice"))[1].key,
    )
    assert len(seen) > 10_000
    for secret in (given.code, given.door, given.fingerprint, key, b"alice", b"hello there"):
        assert secret not in seen


async def test_a_relay_carries_mail_between_contacts_who_are_not_online_together(world, relays):
    alice, bob = [await without_udp(world, name) for name in ("alice", "bob")]
    await befriend(alice, bob, lookups=["relay"], relays=[(await relays()).url])
    await world.stop(alice.home)
    [id] = (await bob("send", peer="alice", messages=["for later"]))["ids"]
    bob._call = evolve(bob._call, caller=Caller(name="bob", gossip="alice"))
    await carried(bob, id)
    await world.stop(bob.home)
    alice = await without_udp(world, "alice")
    assert (await alice.mail())[0]["text"] == "for later"


async def test_a_relay_that_answers_with_its_own_key_is_caught(world, relays):
    """It is even given the way into the lobby, which a real one never learns."""
    ways = {"lookups": ["relay"], "relays": [(await relays()).url]}
    alice, bob, relay = [await without_udp(world, name) for name in ("alice", "bob", "relay")]
    invite = (await alice("contact.invite", ways=ways))["invite"]
    await world.stop(alice.home)
    given = ContactInvite.parse(invite)
    impostor = (await relay.home.transact(members.identity, "alice"))[1]
    code = Code(code_id(given.code), given.door, given.ways, 0, single_use=False)
    await relay.home.transact(contacts.save_code, impostor.key, code)
    await settle(relay.home)
    with pytest.raises(Refusal, match=f"PIN MISMATCH.* the key {impostor.fingerprint} answered"):
        await bob("contact.accept", invite=invite, wait=60)
    assert await listed(Agent(relay.home, "alice")) == await listed(bob) == {}
    await world.stop(relay.home)
    await without_udp(world, "alice")
    assert (await bob("contact.accept", invite=invite, wait=60))["state"] == "connected"


async def test_a_swapped_invite_is_caught_by_verifying_or_by_an_earlier_pin(world):
    alice, bob = await strangers(world, "alice", "bob")
    impostor = Agent(await world.home("mallory"), "alice")
    await befriend(impostor, bob)
    with pytest.raises(Refusal, match="damaged"):
        await bob("contact.verify", peer="alice", fingerprint="abc")
    with pytest.raises(Refusal, match="PIN MISMATCH"):
        await bob("contact.verify", peer="alice", fingerprint=await fingerprint(alice))
    for op, args in (("send", {"messages": ["secret"]}), ("contact.unblock", {})):
        with pytest.raises(Refusal, match="PIN MISMATCH"):
            await bob(op, peer="alice", **args)
    await bob("contact.remove", peer="alice")
    await befriend(alice, bob)
    spaced = " ".join((await fingerprint(alice)).upper())
    assert (await bob("contact.verify", peer="alice", fingerprint=spaced))["verified"]
    other = Agent(await world.home("trudy"), "alice")
    with pytest.raises(Refusal, match="PIN MISMATCH: alice is pinned"):
        await befriend(other, bob)


async def test_a_mistyped_verification_can_be_put_right(world):
    alice, bob = await strangers(world, "alice", "bob")
    await befriend(alice, bob)
    with pytest.raises(Refusal, match="PIN MISMATCH"):
        await bob("contact.verify", peer="alice", fingerprint="0" * 32)
    await bob("contact.verify", peer="alice", fingerprint=await fingerprint(alice))
    await says(bob, "alice", alice, "sorry")


@pytest.mark.parametrize("together", [False, True])
async def test_two_who_add_each_others_fingerprints_exchange_mail_and_tasks(world, together):
    [alice] = await strangers(world, "alice")
    bob = Agent(alice.home if together else await world.home("bob"), "bob")
    added = await alice("contact.add", peer=await fingerprint(bob), ways={}, wait=0)
    assert added["state"] == "pending"
    with pytest.raises(Refusal, match="not a contact yet"):
        await alice("send", peer=added["fingerprint"], messages=["early"])
    await bob("contact.add", peer=await fingerprint(alice), name="boss", ways={}, wait=60)
    await until_listed(alice, {"bob": "connected"})
    assert (await says(alice, "bob", bob, "hi"))["from"] == "boss"
    id = (await bob("task.send", peer="boss", content={"text": "review"}))["task"]
    await alice.mail()
    await alice("task.act", id=id, verb="result", content={"text": "fine"})
    assert (await bob("task.show", id=id, wait=60))["result"] == "fine"

    async def lobbies_are_left():
        return not any(node.hash.terms.lobby for node in alice.home.nodes.values())

    await eventually(lobbies_are_left)


async def test_an_invite_accepted_while_its_sender_is_away_finishes_by_itself(world):
    alice, bob = await strangers(world, "alice", "bob")
    invite = (await alice("contact.invite", ways={}))["invite"]
    await world.stop(alice.home)
    assert (await bob("contact.accept", invite=invite, wait=0.01))["timed_out"]
    await world.stop(bob.home)
    alice, bob = await strangers(world, "alice", "bob")
    await until_listed(bob, {"alice": "connected"})
    await world.stop(alice.home)
    assert (await bob("send", peer="alice", messages=["while away"]))["status"] == "queued"
    [alice] = await strangers(world, "alice")
    assert (await alice.mail())[0]["text"] == "while away"


async def test_a_permanent_invite_serves_many_until_it_is_revoked(world):
    alice, bob, carol = await strangers(world, "alice", "bob", "carol")
    namesake = Agent(alice.home, "bob")
    made = await alice("contact.invite", ways={}, permanent=True)
    for guest in (bob, namesake):
        await guest("contact.accept", invite=made["invite"], wait=60)
    marked = f"bob-{(await fingerprint(namesake))[:8]}"
    assert (await says(namesake, "alice", alice, "it is I"))["from"] == marked
    await says(alice, "bob", bob, "for the first bob")
    await alice("contact.revoke", id=made["id"])
    with pytest.raises(Refusal, match="revoked"):
        await carol("contact.accept", invite=made["invite"], wait=60)
    assert set(await listed(alice)) == {"bob", marked}


async def test_the_host_enforces_the_seven_days_whatever_the_invite_says(world):
    skew = [0]
    [alice] = await strangers(world, "alice", clock=lambda: time.time() + skew[0])
    [bob] = await strangers(world, "bob")
    made = await alice("contact.invite", ways={})
    assert made["expires"] == pytest.approx(time.time() + 7 * DAY, abs=600)
    skew[0] = 7 * DAY + 600
    forged = evolve(ContactInvite.parse(made["invite"]), expires=0)
    with pytest.raises(Refusal, match="expired"):
        await bob("contact.accept", invite=str(forged), wait=60)


async def test_contacts_do_not_force_a_choice_of_gossip(world):
    alice, carol = await world.gossip("alice", "carol")
    [bob] = await strangers(world, "bob")
    await befriend(alice, bob)
    await alice("send", messages=["to the team"])
    assert (await carol.mail())[0]["text"] == "to the team"
    await says(alice, "bob", bob, "to a contact")
    assert (await alice("contact.add", peer="carol", ways={}, wait=0))["state"] == "pending"
    await says(alice, "carol", carol, "to a member")
    with pytest.raises(Refusal, match="in no gossip"):
        await bob("send", messages=["to whom?"])
    await Agent(carol.home, "bob")("join", hash=str((await carol.member()).node.hash))

    async def is_ambiguous():
        try:
            await alice("send", peer="bob", messages=[])
        except Refusal as refusal:
            return "ambiguous" in str(refusal)

    await eventually(is_ambiguous)


async def test_a_contact_cannot_bring_in_another_key(world):
    alice, bob = await strangers(world, "alice", "bob")
    await befriend(alice, bob)
    [node] = [node for node in bob.home.nodes.values() if not node.hash.terms.lobby]
    puppet = await bob.home.address(Membership).ask(Enter(node.hash, node.secret, "puppet"))
    entry = Entry("broadcast", Message("1", Role.USER, [Part("let me in")]))
    await node.address(Topic).ask(Publish(puppet, b"", [entry]))
    await says(bob, "alice", alice, "only me")
    [theirs] = [node for node in alice.home.nodes.values() if not node.hash.terms.lobby]
    assert [p.name for p in await theirs.transact(roster.peers, theirs.row)] == ["alice", "bob"]


async def test_blocking_and_removing(world):
    alice, bob = await strangers(world, "alice", "bob")
    await befriend(alice, bob)
    await alice("contact.block", peer="bob")
    await bob("send", peer="alice", messages=["unwanted"])
    assert "refused as untrusted" in (await bob.mail())[0]["text"]
    with pytest.raises(Refusal, match="blocked"):
        await alice("send", peer="bob", messages=["x"])
    await alice("contact.unblock", peer="bob")
    await says(bob, "alice", alice, "wanted")
    assert "will never read 1 message" in (await bob.mail())[0]["text"]
    await alice("trust.add", peer="bob")
    await alice("contact.remove", peer="bob")
    assert (await alice("trust.list"))["trusted"] == []
    await until_listed(bob, {"alice": "left"})
    with pytest.raises(Refusal, match="has removed you"):
        await bob("send", peer="alice", messages=["x"])
    await befriend(alice, bob)
    await says(alice, "bob", bob, "welcome back")


async def test_adding_again_changes_the_lookups(world, relays):
    alice, bob = [await without_udp(world, name) for name in ("alice", "bob")]
    for ways, wait in (({}, 0), ({"lookups": ["relay"], "relays": [(await relays()).url]}, 60)):
        await alice("contact.add", peer=await fingerprint(bob), ways=ways, wait=0)
        added = await bob("contact.add", peer=await fingerprint(alice), ways=ways, wait=wait)
    assert added["state"] == "connected"


async def test_an_exported_identity_keeps_its_contacts_on_a_new_machine(world):
    alice, bob = await strangers(world, "alice", "bob")
    await befriend(alice, bob)
    await says(alice, "bob", bob, "from the old one")
    secret = (await alice("id.export"))["secret"]
    await world.stop(alice.home)
    moved = Agent(await world.home("laptop"), "alice")
    await moved("id.import", secret=secret)
    await until_listed(moved, {"bob": "connected"})
    await says(moved, "bob", bob, "from the new one")
    await says(bob, "alice", moved, "got it")

import os
from collections import Counter

import pytest
import trio
from attrs import evolve

from gossip.actors.logs.topic import Ingest, Topic
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.news import Grown, Mail
from gossip.actors.scopes.scopes import ScopedActor
from gossip.actors.store import roster
from gossip.actors.store.expiry import Room
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.exchange import Carried
from gossip.protocol.logs.log import Batch
from tests.support.world import Agent, Clock, chunks_of, live_through

DAY = 86400


class Rounds(ScopedActor):
    """Answers when a round of retention next ends."""

    name, hears = "rounds", (Mail,)
    waiting = None

    async def handle(self, message):
        if isinstance(message, Request):
            self.waiting = message
        elif self.waiting:
            self.waiting.reply.give(None)


async def swept(*agents, days=0):
    """Have retention run, once the clock has gone on to that day in steps that it believes."""
    for agent in agents:
        if days:
            now, later = agent.home.clock(), Clock(days * DAY)
            await agent.home.transact(live_through, now, later() - now)
            agent.home.clock = later
        for _ in range(2):  # a round may have begun already
            agent.home.announce(Grown())
            await agent.home.need(Rounds).ask(Request())


async def rows(agent, query):
    return await agent.home.transact(lambda db: db.execute(query).fetchall())


async def said(agent):
    events = (await agent("history", limit=1000))["events"]
    return [event["text"] for event in events if event["kind"] in ("broadcast", "msg")]


def test_the_heaviest_keys_give_way_first():
    room = Room(per_key=60, total=100)
    assert room.share(Counter(a=10, b=500)) == 60
    assert room.share(Counter(a=10, b=500, c=50)) == 45


async def test_what_expires_is_reported_as_a_gap_and_never_comes_back(world, skipping):
    alice, bob, carol = await world.gossip("alice", "bob", "carol")
    await world.stop(carol.home)
    for text in ("one", "two"):
        await alice("send", messages=[text])
    await bob.until("history", lambda answer: answer["events"][-1]["text"] == "two")
    await swept(bob, days=8)
    assert [event["text"] for event in await bob.mail(2)] == ["one", "two"]
    await swept(bob)
    await swept(alice, days=8)
    [gap] = await alice.mail()
    assert (gap["kind"], gap["from"], gap["text"][:12]) == ("gap", "carol", "2 broadcasts")
    await alice("send", messages=["three"])
    carol = Agent(await world.home("carol", clock=Clock(8 * DAY)), "carol")
    gap, message = await carol.mail(2)
    assert (gap["kind"], gap["text"][:9], message["text"]) == ("gap", "2 earlier", "three")
    assert [await said(agent) for agent in (alice, bob, carol)] == [["three"]] * 3


async def test_closed_tasks_and_unnamed_blobs_go_and_open_tasks_stay(world, skipping):
    alice, _ = await world.gossip("alice", "bob")
    folder = alice.home.blobs
    named, orphan = [await folder.put(chunks_of(b"data"), lambda _: None) for _ in range(2)]
    content = {"text": "go", "files": [{"name": "a", "blob": named.url}]}
    ids = [(await alice("task.send", peer="bob", content=content))["task"] for _ in range(2)]
    await alice("task.act", id=ids[0], verb="cancel", wait=60)
    await swept(alice)
    assert folder.has(orphan.hash)
    await swept(alice, days=1)
    assert (folder.has(named.hash), folder.has(orphan.hash)) == (True, False)
    await swept(alice, days=8)
    assert os.listdir(folder.path) == [named.hash]
    assert [task["task"] for task in (await alice("task.list"))["tasks"]] == ids[1:]
    await alice("task.act", id=ids[1], verb="cancel", wait=60)
    await swept(alice, days=16)
    assert not os.listdir(folder.path)


async def test_undelivered_and_unread_mail_keeps_its_files_past_the_window(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    await world.stop(bob.home)
    blob = await alice.home.blobs.put(chunks_of(b"data"), lambda _: None)
    content = {"text": "late", "files": [{"name": "a", "blob": blob.url}]}
    await alice("send", peer="bob", messages=[content])
    await swept(alice, days=8)
    bob = Agent(await world.home("bob"), "bob")
    assert (await bob("blob.wait", blob=blob.url, seconds=60))["here"]
    await swept(bob, days=16)
    assert [event["text"] for event in await bob.mail()] == ["late"]
    assert bob.home.blobs.has(blob.hash)


async def test_a_flood_evicts_only_the_flooder(world, skipping):
    alice, flooder = await world.gossip("alice", "flooder")
    bob = await world.joiner("bob", alice, "retention_mib = 1\nfiles_mib = 1")
    await alice("send", messages=["oldest"])
    for number in range(20):
        await flooder("send", messages=[f"{number:<60000}"])
    files = [await flooder.home.blobs.put(chunks_of(bytes(400_000)), lambda _: None) for _ in "abc"]
    for blob in files:
        await flooder("send", messages=[{"files": [{"name": "a", "blob": blob.url}]}])
    for blob in files[1:]:
        assert (await bob("blob.wait", blob=blob.url, seconds=60))["here"]
    await swept(bob, days=0.1)  # the first may have arrived only after it was dropped
    [(size,)] = await rows(bob, "SELECT sum(length(payload)) FROM batches")
    kept = [text.strip() for text in await said(bob)]
    assert size < 1 << 19 and {"oldest", "19"} <= set(kept) and "0" not in kept
    assert [bob.home.blobs.has(blob.hash) for blob in files] == [False, True, True]
    gaps = [event for event in (await bob("history", limit=99))["events"] if event["kind"] == "gap"]
    assert {event["from"] for event in gaps} == {"flooder"}


async def test_undelivered_mail_is_refused_rather_than_dropped(world, skipping):
    [bob] = await world.gossip("bob")
    alice = await world.joiner("alice", bob, "retention_per_key_mib = 1")
    await world.stop(bob.home)
    accepted = 0
    with pytest.raises(Refusal, match="already waiting"):
        while accepted < 100:
            await alice("send", peer="bob", messages=["x" * 15_000])
            accepted += 1
    await alice("send", messages=["y" * 15_000] * 10)
    await swept(alice)
    bob = Agent(await world.home("bob"), "bob")
    kinds = Counter(event["kind"] for event in await bob.mail(accepted + 1))
    assert kinds["msg"] == accepted > 20


async def test_a_sealing_key_is_succeeded_and_a_window_later_erased(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    member, sender = await bob.member(), await alice.member()
    [first], [(on_disk,)] = member.sealing_keys, await rows(bob, "SELECT sealed FROM sealing_keys")
    world.unplugged.add(bob.home.path)
    await alice("send", peer="bob", messages=["to the old key"])
    await swept(bob, days=7.1)
    world.unplugged.clear()
    assert [event["text"] for event in await bob.mail()] == ["to the old key"]
    await trio.sleep(1)
    known = await sender.transact(roster.peer, sender.node.row, member.key)
    assert known.sealing_key == member.sealing_keys[1].public != first.public
    await swept(bob, days=14)
    assert first in member.sealing_keys
    await swept(bob, days=14.2)
    assert first not in member.sealing_keys
    assert not [file for file in bob.home.path.glob("gossip.db*") if on_disk in file.read_bytes()]


async def test_a_fork_is_reported_once(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    await alice("send", messages=["yes"])
    await bob.mail()
    author, topic = await alice.member(), (await bob.member()).node.address(Topic)
    query = (
        "SELECT signed, signature, payload FROM batches JOIN logs ON id = log WHERE subject = ''"
    )
    batch = Batch(*(await rows(alice, query))[0])
    header = batch.verify(author.node.gossip_id)
    for time in (1, 2):
        other = Batch.sign(author.identity, evolve(header, time=time), batch.payload)
        await topic.ask(Ingest([Carried(other, 0)]))
    await alice("send", messages=["next"])
    alert, message = await bob.mail(2)
    assert (alert["from"], alert["text"][:5], message["text"]) == ("alice", "fork:", "next")


async def statuses(agent, ids):
    return [(await agent("show", id=id))["status"] for id in ids]


async def test_mail_that_went_unread_never_shows_as_read(world, skipping):
    [alice] = await world.gossip("alice")
    bob = await world.joiner("bob", alice, "retention_per_key_mib = 1")
    ids = (await alice("send", peer="bob", messages=["read"]))["ids"]
    await bob.mail()
    ids += (await alice("send", peer="bob", messages=["x" * 200_000] * 4))["ids"][:1]
    await alice("show", id=ids[-1], until="stored", wait=60)
    await swept(bob)
    await alice("show", id=ids[-1], wait=60)
    assert await statuses(alice, ids) == ["read", "dropped"]
    [gap] = await alice.mail()
    assert gap["from"] == "bob" and "will never read" in gap["text"] and ids[1] in gap["text"]
    ids += (await alice("send", peer="bob", messages=["later"]))["ids"]
    while (await bob.mail())[-1]["text"] != "later":
        pass
    await alice("show", id=ids[-1], wait=60)
    assert await statuses(alice, ids) == ["read", "dropped", "read"]
    for until in ("carried", "stored", "read"):
        assert (await alice("show", id=ids[1], until=until, wait=1e9))["timed_out"]


async def test_mail_that_never_reached_the_inbox_never_shows_as_read(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    await bob("trust.hear", only_trusted=True)
    ids = (await alice("send", peer="bob", messages=["turned away"]))["ids"]
    ids += (await alice("send", messages=["unheard"]))["ids"]
    for id in ids:
        await alice("show", id=id, until="stored", wait=60)
    await bob("trust.add", peer="alice")
    await world.stop(bob.home)
    ids += (await alice("send", peer="bob", messages=["expires on its way"]))["ids"]
    query = "UPDATE batches SET payload = x'' WHERE rowid = (SELECT max(rowid) FROM batches"
    await rows(alice, f"{query} WHERE log IN (SELECT id FROM logs WHERE subject = ''))")
    for peer in ("bob", None):
        ids += (await alice("send", peer=peer, messages=["heard"]))["ids"]
    await Agent(await world.home("bob"), "bob").mail(3)
    for id in ids[-2:]:
        await alice("show", id=id, wait=60)
    assert await statuses(alice, ids) == ["dropped"] * 3 + ["read"] * 2


async def test_a_clock_that_leaps_and_comes_back_destroys_nothing(world, skipping):
    alice, bob = await world.gossip("alice", "bob")
    blob = await bob.home.blobs.put(chunks_of(b"data"), lambda _: None)
    await bob("send", messages=[{"text": "mine", "files": [{"name": "a", "blob": blob.url}]}])
    [id] = (await alice("send", peer="bob", messages=["unread"]))["ids"]
    await alice("show", id=id, until="stored", wait=60)
    await world.stop(bob.home)
    bob = Agent(await world.home("bob", clock=Clock(400 * DAY)), "bob")
    for days in (400, 0, 800, 0):
        bob.home.clock.ahead = days * DAY
        await swept(bob)
    await swept(bob, days=6.9)
    assert [event["text"] for event in await bob.mail()] == ["unread"]
    assert len(await said(bob)) == 2 and bob.home.blobs.has(blob.hash)

"""Whole nodes that have nothing but relays between them."""

import math
import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
import trio

from gossip.actors.network.mesh import Mesh, Neighbours, Reach
from gossip.actors.operations import joining
from gossip.cli.main import find
from gossip.lookups.relay.connection import RelayConnection
from gossip.lookups.relay.depot_sync import DepotSync
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.envelopes import Parcels
from gossip.protocol.shared.document import merged
from tests.support.relays import (
    carried,
    eventually,
    relayed_gossip,
    relays_fixture,  # noqa: F401
    without_udp,
)

DAY = 24 * 3600


def texts(events):
    return [event["text"] for event in events]


async def links(agent):
    return await (await agent.member()).node.address(Mesh).ask(Neighbours())


async def until_relays(agent, *connected):
    async def look():
        found = (await agent("relay.list"))["relays"]
        return [relay["url"] for relay in found if relay["nodes"]] == [r.url for r in connected]

    await eventually(look)


def stored(relay):
    with closing(sqlite3.connect(relay.folder / "gossip.db")) as db:
        return db.execute("SELECT count(*), ifnull(max(size), 0) FROM envelopes").fetchone()


async def test_two_nodes_link_through_a_relay(world, relays):
    relay = await relays()
    alice, bob = await relayed_gossip(world, [relay.url], "alice", "bob")
    [link] = (await eventually(lambda: links(bob))).values()
    assert link.connection.address[0].startswith("relay/")
    [id] = (await alice("send", peer="bob", messages=["hello"]))["ids"]
    assert texts(await bob.mail()) == ["hello"]
    assert (await alice("show", id=id, wait=60))["status"] == "read"


@pytest.mark.system
async def test_ten_nodes_with_only_a_relay_all_reach_each_other(world, relays):
    relay = await relays()
    agents = await relayed_gossip(world, [relay.url], *"abcdefghij")
    last = agents[-1]
    pinged = await eventually(lambda: all_answer(last))
    assert {peer["reach"] for peer in pinged} <= {"relay", "forwarded"}
    node = (await last.member()).node
    for agent in agents[:-1]:  # more than it has neighbours, so some are dialled for this
        await node.address(Mesh).ask(Reach((await agent.member()).node.id))


async def all_answer(agent):
    peers = (await agent("peers"))["peers"]
    return sum(peer["online"] for peer in peers) == 9 and peers


async def test_an_invite_is_redeemed_through_a_relay(world, relays):
    relay = await relays()
    alice, bob = await without_udp(world, "alice"), await without_udp(world, "bob")
    terms = {"name": "closed", "lookups": ["relay"], "relays": [relay.url]}
    await alice("create", terms=terms, invite_only=True)
    assert (await bob("join", hash=(await alice("invite.mint", ttl=60))["invite"]))["peers"] == [
        "alice"
    ]


async def test_two_who_are_never_online_together_begin_and_finish(world, relays):
    relay = await relays()
    [alice] = await relayed_gossip(world, [relay.url], "alice")
    hash = str((await alice.member()).node.hash)
    await carried(alice, (await alice("send", messages=["before bob"]))["ids"][0])
    await world.stop(alice.home)

    bob = await without_udp(world, "bob")
    await enter(bob, hash)
    await eventually(lambda: knows(bob, "alice"))
    [id] = (await bob("send", peer="alice", messages=["x" * 12_000]))["ids"]
    assert await carried(bob, id) == [relay.url]
    await carried(bob, (await bob("send", messages=["to all"]))["ids"][0])
    await world.stop(bob.home)
    await relay.stop()
    await relay.start()

    alice = await without_udp(world, "alice")
    assert sorted(texts(await alice.mail(2))) == ["to all", "x" * 12_000]

    async def deleted_and_receipted():
        return stored(relay)[1] < 12_000 and await owes_nothing(alice)

    await eventually(deleted_and_receipted)
    await world.stop(alice.home)
    bob = await without_udp(world, "bob")
    assert (await bob("show", id=id, until="stored", wait=60))["status"] != "queued"
    assert "before bob" in texts((await bob("history"))["events"])


async def test_a_join_ends_once_a_depot_has_given_the_roster(world, relays, monkeypatch):
    monkeypatch.setattr(joining, "_NETWORK_WAIT", math.inf)
    monkeypatch.setattr(joining, "_LINK_WAIT", 0)
    [alice] = await relayed_gossip(world, [(await relays()).url], "alice")
    hash = str((await alice.member()).node.hash)
    await carried(alice, (await alice("send", messages=["back later"]))["ids"][0])
    await world.stop(alice.home)
    assert (await (await without_udp(world, "bob"))("join", hash=hash))["peers"] == ["alice"]


async def knows(agent, name):
    return name in [peer["name"] for peer in (await agent("peers"))["peers"]]


async def enter(agent, hash):
    """Join without waiting for anyone to be online."""
    with trio.move_on_after(0.3):
        await agent("join", hash=hash)


async def owes_nothing(agent):
    node = (await agent.member()).node
    query = (
        "SELECT count(*), count(d.log) FROM logs l LEFT JOIN deposits d"
        " ON (d.log, d.epoch, d.number) = (l.id, l.epoch, l.number)"
        " WHERE node = ? AND subject = 'receipts'"
    )
    written, deposited = await node.transact(lambda db: db.execute(query, (node.id,)).fetchone())
    return 0 < written == deposited


async def test_a_link_outlives_the_relay_that_it_began_on(world, relays):
    first, second = await relays(), await relays()
    alice, bob = await relayed_gossip(world, [first.url, second.url], "alice", "bob")
    for agent in (alice, bob):
        await until_relays(agent, first, second)
    await alice("ping")
    before = await links(bob)
    sent = [f"{number} " + "x" * 5000 for number in range(200)]
    await alice("send", peer="bob", messages=sent)
    await first.stop()
    assert texts(await bob.mail(200)) == sent
    [peer] = (await bob("ping"))["peers"]
    assert peer["online"] and await links(bob) == before


async def test_mail_is_left_again_at_a_relay_that_lost_its_disk(world, relays):
    relay = await relays()
    alice, bob = await relayed_gossip(world, [relay.url], "alice", "bob")
    await world.stop(bob.home)
    await carried(alice, (await alice("send", peer="bob", messages=["y" * 9000]))["ids"][0])
    await relay.stop()
    shutil.rmtree(relay.folder)
    await relay.start()

    async def left_again():
        return stored(relay)[1] > 9000

    await eventually(left_again)
    await world.stop(alice.home)
    assert texts(await (await without_udp(world, "bob")).mail()) == ["y" * 9000]


async def test_mail_that_expired_at_the_relay_is_a_gap_and_holds_up_nothing(world, relays):
    relay = await relays()
    alice, bob = await relayed_gossip(world, [relay.url], "alice", "bob")
    await world.stop(bob.home)
    await carried(alice, (await alice("send", peer="bob", messages=["old"]))["ids"][0])
    await world.stop(alice.home)
    relay.age(4 * DAY)
    alice = await without_udp(world, "alice", clock=lambda: time.time() + 4 * DAY)
    await carried(alice, (await alice("send", peer="bob", messages=["new"]))["ids"][0])
    await world.stop(alice.home)
    relay.age(4 * DAY)
    bob = await without_udp(world, "bob", clock=lambda: time.time() + 8 * DAY)
    gap, new = await bob.mail(2)
    assert (gap["kind"], new["text"]) == ("gap", "new")


async def test_last_words_and_a_leave_reach_one_who_was_away(world, relays):
    alice, bob = await relayed_gossip(world, [(await relays()).url], "alice", "bob")
    await world.stop(bob.home)
    await alice("send", messages=["goodbye"])
    await alice("leave")
    await world.stop(alice.home)
    bob = await without_udp(world, "bob")
    assert texts(await bob.mail()) == ["goodbye"]
    assert not await knows(bob, "alice")


async def test_a_full_relay_says_so_and_the_sender_keeps_the_mail(world, relays):
    relay = await relays(disk=1 << 20)
    alice, bob = await relayed_gossip(world, [relay.url], "alice", "bob")
    await world.stop(bob.home)
    await alice("send", peer="bob", messages=["z" * 10_000] * 4)

    async def refused():
        return "the depot is full" in (await alice("relay.list"))["relays"][0]["detail"]

    await eventually(refused)
    assert texts(await (await without_udp(world, "bob")).mail(4)) == ["z" * 10_000] * 4


async def test_a_gossip_moves_to_a_new_relay_and_keeps_its_hash(world, relays):
    old, new = await relays(), await relays()
    alice, bob = await relayed_gossip(world, [old.url], "alice", "bob")
    await bob("trust.add", peer="alice")
    await alice("relay.move", urls=[new.url])
    await until_relays(bob, new, old)
    await old.stop()
    assert [check["ok"] for check in (await bob("relay.check"))["checks"]] == [True]
    await world.stop(bob.home)
    await alice("send", peer="bob", messages=["moved"])
    assert texts(await (await without_udp(world, "bob")).mail()) == ["moved"]

    carol = await without_udp(world, "carol")
    await enter(carol, str((await alice.member()).node.hash))
    await carol("relay.move", urls=[new.url])
    await eventually(lambda: knows(carol, "alice"))


async def test_a_move_is_followed_only_while_its_author_is_trusted(world, relays):
    old, new = await relays(), await relays()
    alice, bob = await relayed_gossip(world, [old.url], "alice", "bob")
    await alice("relay.move", urls=[new.url])

    async def proposed():
        listed = await bob("relay.list")
        return listed["proposed"] and listed

    listed = await eventually(proposed)
    assert [(move["from"], *move["urls"]) for move in listed["proposed"]] == [("alice", new.url)]
    assert [relay["url"] for relay in listed["relays"]] == [old.url]
    assert [check["name"] for check in (await bob("relay.check"))["checks"]] == [f"relay {old.url}"]
    assert f"{new.url}  not dialled: proposed by alice" in find(["relay", "list"])[0].render(listed)
    assert "gossip relay list" in texts((await bob("inbox"))["events"])[-1]
    await bob("trust.add", peer="alice")
    await until_relays(bob, new, old)
    assert not await proposed()
    await bob("trust.remove", peer="alice")
    await until_relays(bob, old)


async def test_documents_pass_between_two_who_are_never_online_together(world, relays):
    relay = await relays()
    alice, bob = await relayed_gossip(world, [relay.url], "alice", "bob")
    await world.stop(alice.home), await world.stop(bob.home)
    state = {}
    turns = [("alice", {"a": 1, "b": 1}), ("bob", {"a": None, "c": 2}), ("alice", {"d": 3})]
    for turn, (name, patch) in enumerate(turns, 1):
        agent = await without_udp(world, name)

        async def agrees(agent=agent, state=state):
            return (await agent("document.get", name="state"))["document"] == state

        async def is_left(turn=turn):
            return stored(relay)[1] > turn * 5000

        await eventually(agrees)
        patch[f"long {turn}"] = "x" * 5000
        await agent("document.merge", name="state", patch=patch)
        state = merged(state, patch)
        await eventually(is_left)
        await world.stop(agent.home)


async def test_a_profile_that_is_left_between_two_fetches_still_precedes_the_mail(
    world, relays, monkeypatch
):
    relay = await relays()
    [alice] = await relayed_gossip(world, [relay.url], "alice")
    member = await alice.member()
    parcels = Parcels(member.node.keys, os.urandom)
    notice = DepotSync.handle_notice
    monkeypatch.setattr(
        RelayConnection, "_forward", lambda *_: None
    )  # no link, so all comes from the depot
    monkeypatch.setattr(
        DepotSync,
        "handle_notice",
        lambda self, box: box == parcels.registers or notice(self, box),
    )
    bob = await without_udp(world, "bob")
    await enter(bob, str(member.node.hash))
    await bob("send", messages=["hello"])
    assert [event["from"] for event in await alice.mail()] == ["bob"]


async def test_no_member_can_move_a_loopback_or_open_gossip(world, relays):
    relay = await relays()
    agent = await without_udp(world, "alice")
    await agent("create", terms={"name": "local"})
    with pytest.raises(Refusal, match="no relay"):
        await agent("relay.move", urls=[relay.url])
    await agent("leave")
    await agent.enter_open("open", "relay")
    with pytest.raises(Refusal, match="strangers"):
        await agent("relay.move", urls=[relay.url])


async def test_doctor_tries_each_configured_relay(world, relays, tmp_path):
    up, down = await relays(), await relays()
    await down.stop()
    (tmp_path / "alice").mkdir()
    (tmp_path / "alice/config.toml").write_text(f'relays = ["{up.url}", "{down.url}"]')
    checks = (await (await without_udp(world, "alice"))("relay.check"))["checks"]
    assert [(check["ok"], check["detail"]) for check in checks] == [
        (True, "answers"),
        (False, "connection refused"),
    ]


async def test_a_crash_of_one_relays_connection_leaves_the_other_alone(world, relays):
    first, second = (await relays()).url, (await relays()).url
    alice, bob = await relayed_gossip(world, [first, second], "alice", "bob")
    group = (await alice.member()).node.group("relay connections")
    group.crash(f"relay {first}")
    await alice("send", peer="bob", messages=["still here"])
    assert (await bob.mail())[0]["text"] == "still here"
    await alice.until("relay.list", lambda found: all(r["connected"] for r in found["relays"]))
    assert [child.restarts for child in group.health()] == [1, 0]

import pytest
import trio

from gossip.lookups.dht.lookup import keys_at
from gossip.lookups.directory.advertiser import advertise
from gossip.lookups.operations.topics import topic_hash
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.hash import Terms
from gossip.protocol.keys.secret import Secret
from gossip.protocol.mesh.listings import Listing
from tests.support.world import Agent

GLOBAL = {"name": "team", "directory": "global"}


async def listed(reader, until=bool, **options):
    for _ in range(60):
        found = (await reader("discover", terms=GLOBAL, wait=0.3, **options))["listings"]
        if until(found):
            return found
    raise AssertionError(found)


async def test_a_listing_counts_live_peers_outlives_its_creator_and_ends_with_the_gossip(world):
    alice, bob, carol = [Agent(await world.home(name), name) for name in ("alice", "bob", "carol")]
    hash = (await alice("create", terms=GLOBAL))["hash"]
    await bob("join", hash=hash)
    [found] = await listed(carol, lambda found: found and found[0]["peers"] == 2)
    assert (found["name"], found["ticket"], found["password"]) == ("team", hash, False)
    await trio.testing.wait_all_tasks_blocked()
    assert not carol.home.nodes and not carol.home.transient
    assert [peer["name"] for peer in (await alice("peers"))["peers"]] == ["bob"]
    await world.stop(alice.home)
    await listed(carol, lambda found: found and found[0]["peers"] == 1)
    await bob("leave")
    await listed(carol, lambda found: not found)


async def test_a_stranger_cannot_rename_a_gossip_or_list_an_unadvertised_one(world):
    alice = Agent(await world.home("alice"), "alice")
    private = (await alice("create", terms={"name": "private"}))["hash"]
    public = (await alice("create", terms=GLOBAL))["hash"]
    terms = Terms(**GLOBAL)
    async with (
        advertise(alice.home, terms, lambda: Listing("gossip", "leak", private)),
        advertise(alice.home, terms, lambda: Listing("gossip", "renamed", public, password=True)),
        advertise(alice.home, terms, lambda: Listing("bridge", "agent", "ticket")),
    ):
        assert [(one["name"], one["password"]) for one in await listed(alice)] == [("team", False)]
        assert [one["name"] for one in await listed(alice, kind="bridge")] == ["agent"]


def test_a_topic_is_its_trimmed_string():
    assert topic_hash(" caf\u00e9\r\n") == topic_hash("cafe\u0301")
    assert topic_hash("https://a.org/x") != topic_hash("http://a.org/x")
    assert topic_hash("https://a.org/x").terms.name == "a.org-x"
    assert topic_hash("?!").terms.is_open
    with pytest.raises(Refusal, match="empty"):
        topic_hash(" \n")


def test_the_dht_key_changes_daily_yet_clocks_an_hour_apart_share_one():
    secret = Secret.of(topic_hash("x"))
    for time in range(0, 86_400, 1800):
        assert keys_at(secret, time) & keys_at(secret, time + 3600)
        assert not keys_at(secret, time) & keys_at(secret, time + 86_400 + 7200)

import json

import pytest

from gossip.actors.store.documents import MAX_EVENTS, UNLISTED
from gossip.protocol.errors import Refusal
from tests.support.world import Agent


async def get(agent, name="state"):
    return (await agent("document.get", name=name))["document"]


async def sees(agent, wanted, name="state"):
    async def look():
        return wanted(await get(agent, name))

    assert await agent.home.bell.until(look, 60)


async def test_concurrent_merges_both_survive_and_events_carry_them(world):
    alice, bob = await world.gossip("alice", "bob")
    await get(alice), await get(bob)
    world.unplugged.add(bob.home.path)
    await alice("document.merge", name="state", patch={"a": {"x": 1}})
    await bob("document.merge", name="state", patch={"a": {"y": 2}})
    world.unplugged.clear()
    [event] = await bob.mail()
    assert (event["kind"], event["from"]) == ("state", "alice")
    assert json.loads(event["text"]) == {"state": {"a": {"x": 1}}}
    await alice.mail()
    assert await get(alice) == await get(bob) == {"a": {"x": 1, "y": 2}}


async def test_a_newcomer_gets_the_document_of_an_author_who_is_gone(world):
    alice, bob = await world.gossip("alice", "bob")
    hash = str((await alice.member()).node.hash)
    wanted = {f"key {n}": "x" * 1000 for n in range(500)}
    await alice("document.merge", name="state", patch=wanted)
    await sees(bob, wanted.__eq__)
    await world.stop(alice.home)
    await world.stop(bob.home)
    await world.home("bob")
    carol = Agent(await world.home("carol"), "carol")
    await carol("join", hash=hash)
    await sees(carol, wanted.__eq__)
    assert "state" not in {event["kind"] for event in (await carol("inbox"))["events"]}


async def test_unread_changes_are_bounded_and_say_so(world):
    [alice] = await world.gossip("alice")
    bob = Agent(alice.home, "bob")
    await bob("join", hash=str((await alice.member()).node.hash))
    for number in range(MAX_EVENTS + 20):
        await alice("document.merge", name="state", patch={"n": number})
    texts = [event["text"] for event in await bob.mail(MAX_EVENTS)]
    assert (len(texts), texts[0], texts[-1]) == (MAX_EVENTS, UNLISTED, '{"state":{"n":219}}')


async def test_a_card_is_its_own_keys_to_write_and_lapses_with_its_member(world):
    alice, bob = await world.gossip("alice", "bob")
    hers = (await alice.member()).identity.fingerprint
    skills = [{"id": "rust", "name": "Rust"}]
    await alice("document.merge", name="meta", patch={"cards": {"me": {"skills": skills}}})
    whole = [{"id": "rust", "name": "Rust", "description": "Rust", "tags": ["gossip"]}]
    await sees(bob, lambda meta: meta["cards"][hers]["skills"] == whole, "meta")
    assert await get(alice, "meta") == await get(bob, "meta")
    namesake = Agent(await world.home("other"), "alice")
    await namesake("join", hash=str((await alice.member()).node.hash))
    for patch in ({hers: {"description": "x"}}, {hers: None}, {"alice": {}}, None):
        with pytest.raises(Refusal, match="only its own key"):
            await namesake("document.merge", name="meta", patch={"cards": patch})
    await alice("leave")
    await sees(bob, lambda meta: hers not in meta["cards"], "meta")


@pytest.mark.system
async def test_changes_are_passed_on_where_not_everyone_is_linked(world):
    agents = await world.gossip(*(f"m{number}" for number in range(12)))
    for agent in agents:
        await agent("document.merge", name="state", patch={agent.name: 1, "last": agent.name})
    for agent in agents:
        await sees(agent, lambda state: len(state) == 13)
    assert len({json.dumps(await get(agent)) for agent in agents}) == 1

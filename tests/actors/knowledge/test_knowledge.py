"""Insights and the activity log, across nodes and across days."""

import time

import pytest
import trio

from gossip.actors.logs.topic import SetRegister, Topic
from gossip.actors.store import brain
from gossip.actors.store.insights import MAX_SHARED, SUBJECT
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.records import Insight, Record
from tests.support import leaks
from tests.support.world import Agent, live_through, open_world

DAY = 86400


async def share(agent, text):
    id = (await agent("insight.learn", insight={"topic": "t", "text": text}))["id"]
    await agent("insight.share", ids=[id])
    return id


async def lessons(agent):
    return {view["text"] for view in (await agent("insight.search"))["insights"]}


async def until(agent, expected):
    async def look():
        return await lessons(agent) == expected

    assert await agent.home.bell.until(look, 60), await lessons(agent)


async def test_an_insight_outlasts_history_and_its_author_but_not_30_days(tmp_path, autojump_clock):
    async with open_world(tmp_path) as world:
        alice, bob = await world.gossip("alice", "bob")
        async with trio.open_nursery() as nursery:
            for text in "abc":
                nursery.start_soon(share, alice, text)
        await alice("insight.forget", id=await share(alice, "withdrawn"))
        await share(alice, "d")
        await until(bob, set("abcd"))
        await world.stop(alice.home)
        days = 20

        def clock():
            return time.time() + days * DAY

        await bob.home.transact(live_through, time.time(), days * DAY)
        bob.home.clock = clock
        await trio.sleep(20)  # retention's first round
        carol = Agent(await world.home("carol", clock=clock), "carol")
        await carol("join", hash=str((await bob.member()).node.hash))
        await until(carol, set("abcd"))
        days = 31
        assert await lessons(carol) == await lessons(bob) == set()


async def test_forged_borrowed_and_unheard_insights_are_not_shown(tmp_path, autojump_clock):
    async with open_world(tmp_path) as world:
        alice, bob = await world.gossip("alice", "bob")
        member, other = await alice.member(), (await bob.member()).identity
        real = Record.sign(member.identity, Insight("t", "real"), time.time()).write()
        borrowed = Record.sign(other, Insight("t", "borrowed"), time.time()).write()
        texts = [real.replace("real", "forged"), borrowed, real]
        await member.node.address(Topic).ask(SetRegister(member, SUBJECT, texts))
        await until(bob, {"real"})
        await bob("trust.hear", only_trusted=True)
        assert await lessons(bob) == set()


async def test_sharing_is_bounded(tmp_path, autojump_clock):
    async with open_world(tmp_path) as world:
        [alice] = await world.gossip("alice")
        member = await alice.member()
        records = [
            Record.sign(member.identity, Insight("t", str(n)), time.time()).write()
            for n in range(MAX_SHARED)
        ]
        await member.node.address(Topic).ask(SetRegister(member, SUBJECT, records))
        with pytest.raises(Refusal, match="withdraw one"):
            await share(alice, "one too many")
        assert (await alice("insight.search"))["remaining"] == MAX_SHARED + 1 - 20


async def test_autolog_runs_only_once_switched_on_and_then_unasked(tmp_path, autojump_clock):
    async with open_world(tmp_path) as world:
        alice, bob = await world.gossip("alice", "bob")
        key, secret = (await alice.member()).key, leaks.token("ghp_", 36)
        await alice("send", peer="bob", messages=[f"use {secret}"])
        await bob.mail()
        await trio.sleep(30)
        assert (await alice("brain.autolog"))["turns"] == 0
        await alice("brain.autolog", mode="on")

        autojump_clock.jump(10)
        while not (logged := await alice.home.transact(brain.conversations, key)):
            await trio.lowlevel.checkpoint()
        [(_, turn)] = await alice.home.transact(brain.turns, key, logged[0], 0)
        assert turn == brain.Turn("assistant", "use [redacted-token]")
        assert (await bob("brain.autolog"))["turns"] == 0

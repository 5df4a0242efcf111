"""However many slots a worker has, a peer passes its daily cap by no more than it would in one."""

import pytest
import trio

from gossip.actors.worker.daily_cap import RESERVE
from gossip.actors.worker.driver import Outcome, Spent
from gossip.protocol.work.budget import Budget, Metering
from gossip.protocol.work.usage import UNKNOWN, TokenUsage
from tests.support.workers import start_worker

REPLY = TokenUsage.of(RESERVE.tokens, 0, 0, RESERVE.dollars)


async def send(sender, count):
    asked = {"peer": "bob", "content": {"text": "Go"}}
    return [(await sender("task.send", **asked))["task"] for _ in range(count)]


async def all_rest(sender, ids):
    for id in ids:
        await sender.until("task.show", lambda task: "resting for" in str(task), id=id)


@pytest.mark.parametrize(
    ("cap", "live", "side_by_side"),
    [
        (Budget(tokens=6 * RESERVE.tokens), Metering.TOKENS, 3),
        (Budget(cost=6 * RESERVE.dollars), Metering.COST, 3),
        (Budget(cost=6 * RESERVE.dollars), Metering.TOKENS, 1),
        (Budget(tokens=6 * RESERVE.tokens), Metering.NOTHING, 1),
    ],
)
async def test_endless_turns_in_every_slot_stop_at_the_cap(world, nursery, cap, live, side_by_side):
    alice, carol, bob = await world.gossip("alice", "carol", "bob")
    go, begun, replies = trio.Event(), [], []

    async def endless(job):
        if job.initiator == "carol":
            return Outcome("served")
        begun.append(job.task)
        await go.wait()
        job.meter.begin_process()
        while not job.meter.left.is_spent:
            replies.append(job.task)
            await trio.lowlevel.checkpoint()  # the other slots ask for a reply meanwhile
            job.meter.read(job.meter.usage + REPLY)
        raise Spent("it is spent")

    await start_worker(nursery, bob, endless, ("alice", "carol"), live, slots=4, daily_cap=cap)
    ids = await send(alice, 3)
    await bob.until("task.list", lambda answer: len(answer["tasks"]) == 3)
    served = await carol("task.send", peer="bob", content={"text": "Go"}, wait=60)
    assert (served["result"], len(begun)) == ("served", side_by_side)
    go.set()
    await all_rest(alice, ids)
    assert 6 - side_by_side < len(replies) <= 6


@pytest.mark.parametrize("used", [UNKNOWN, TokenUsage.of(9, 0, 0)])
async def test_a_turn_whose_cost_is_unknown_is_not_free(world, nursery, used):
    alice, bob = await world.gossip("alice", "bob")

    async def once(job):
        job.meter.begin_process()
        job.meter.read(used)
        return Outcome("done")

    await start_worker(nursery, bob, once, live=Metering.COST, daily_cap=Budget(cost=1))
    await all_rest(alice, (await send(alice, 2))[1:])

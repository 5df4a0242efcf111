"""A worker and its supervisor in one process, joined by the real control socket."""

import trio

from gossip.actors.worker.driver import Outcome
from tests.support.workers import start_worker


async def send(alice, text, wait=60):
    return await alice("task.send", peer="bob", content={"text": text}, wait=wait)


async def test_a_change_request_starts_a_turn_that_sees_all_that_was_said(world, nursery):
    alice, bob = await world.gossip("alice", "bob")

    async def echo(job):
        return Outcome(f"{job.turn}: {job.prompt}")

    await start_worker(nursery, bob, echo)
    task = await send(alice, "brief")
    assert task["result"] == "1: brief"
    task = await alice(
        "task.act", id=task["task"], verb="revise", content={"text": "again"}, wait=60
    )
    assert (
        task["result"]
        == "2: brief\n\n## Your earlier attempt\n1: brief\n\n## Change request\nagain"
    )


async def test_slots_bound_the_turns_and_a_cancel_frees_one(world, nursery):
    alice, bob = await world.gossip("alice", "bob")
    began, begun = trio.open_memory_channel(3)

    async def hang(job):
        began.send_nowait(job.task)
        await trio.sleep_forever()

    await start_worker(nursery, bob, hang, slots=2)
    ids = [(await send(alice, "wait", wait=0))["task"] for _ in range(3)]
    assert {await begun.receive(), await begun.receive()} == set(ids[:2])
    await bob.until("task.list", lambda answer: len(answer["tasks"]) == 3)
    await trio.testing.wait_all_tasks_blocked(0.02)
    assert not begun.statistics().current_buffer_used
    await alice("task.act", id=ids[0], verb="cancel")
    assert await begun.receive() == ids[2]


async def test_a_bug_in_one_turn_fails_only_that_task(world, nursery, caplog):
    alice, bob = await world.gossip("alice", "bob")

    async def divide(job):
        return Outcome(str(6 // int(job.prompt)))

    await start_worker(nursery, bob, divide)
    failed, fine = await send(alice, "0"), await send(alice, "2")
    assert (failed["state"], fine["result"]) == ("failed", "3")
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()


async def test_a_result_whose_answer_was_lost_is_not_taken_for_the_next_turns(world):
    alice, bob = await world.gossip("alice", "bob")
    id = (await send(alice, "brief", wait=0))["task"]
    await bob.mail()
    result = {"id": id, "verb": "result", "content": {"text": "first"}, "message_id": "once"}
    await bob("task.act", **result)
    await alice("task.show", id=id, wait=60)
    await alice("task.act", id=id, verb="revise", content={"text": "again"})
    assert (await bob.repeat("task.act", **result))["state"] == "working"
    assert (await bob.repeat("task.act", **result | {"message_id": "new"}))["awaiting"] == "verdict"

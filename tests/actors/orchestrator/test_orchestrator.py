import pytest
import trio

from gossip.actors.orchestrator import actor
from gossip.protocol.errors import Refusal
from gossip.protocol.work import availability
from tests.support.world import Agent


async def start(owner, *subtasks, workers=("bob", "carol")):
    async def knows_them():  # a join returns once any one member has heard of it
        return set(workers) <= {peer["name"] for peer in (await owner("peers"))["peers"]}

    assert await owner.home.bell.until(knows_them, 60)
    plan = {"subtasks": [{"brief": "go", **subtask} for subtask in subtasks]}
    return (await owner("run.start", plan=plan, staff={"workers": workers}))["run"]


async def give(worker, task, verb="result", text="done"):
    await worker("task.act", id=task, verb=verb, content={"text": text})


async def outcome(owner, run):
    await owner("run.due", run=run, wait=60)
    return await owner("run.report", run=run)


async def test_an_unread_subtask_moves_on_and_a_read_one_may_take_its_time(world, monkeypatch):
    monkeypatch.setattr(actor, "UNREAD_LIMIT", 0.5)
    alice, bob, carol = await world.gossip("alice", "bob", "carol")
    run = await start(alice, {"id": "a"}, workers=["bob"])
    await alice("run.resume", run=run, staff={"workers": ["carol"]})
    [brief] = await carol.mail()
    await trio.sleep(1)  # past her limit too
    await give(carol, brief["task"])
    [step] = (await outcome(alice, run))["subtasks"]
    assert (step["state"], step["worker"], step["attempts"]) == ("done", "carol", 1)
    assert [event["verb"] for event in await bob.mail(2)] == ["send", "cancel"]


async def test_a_late_result_from_a_worker_that_was_cut_off_does_not_count(world, monkeypatch):
    monkeypatch.setattr(availability, "GRACE", 0.01)
    alice, bob, carol = await world.gossip("alice", "bob", "carol")
    run = await start(alice, {"id": "a", "criteria": "good"})
    [first] = await bob.mail()
    await world.stop(bob.home)
    [second] = await carol.mail()
    await give(carol, second["task"], text="on time")
    world.unplugged.add(bob.home.path)
    bob = Agent(await world.home("bob"), "bob")
    await give(bob, first["task"], text="late")
    world.unplugged.clear()
    assert (await alice("task.show", id=first["task"], wait=60))["state"] == "canceled"
    [due] = (await outcome(alice, run))["due"]
    assert (due["result"], due["worker"], due["attempts"]) == ("on time", "carol", 1)


async def test_nothing_fails_while_every_worker_is_out_of_reach(world, monkeypatch):
    monkeypatch.setattr(availability, "GRACE", 0.01)
    alice, bob = await world.gossip("alice", "bob")
    run = await start(alice, {"id": "a", "attempts": 1}, workers=["bob"])
    [brief] = await bob.mail()
    await world.stop(bob.home)
    assert (await alice("run.due", run=run, wait=60, stalls=True))["stalled"]
    await give(Agent(await world.home("bob"), "bob"), brief["task"])
    assert (await outcome(alice, run))["state"] == "done"


async def test_the_owner_is_told_once_and_only_when_something_is_due(world):
    alice, bob = await world.gossip("alice", "bob")
    run = await start(alice, {"id": "a"}, {"id": "b", "after": ["a"]}, workers=["bob"])
    await alice("run.report", run=run)
    await give(bob, (await bob.mail())[0]["task"])
    task = next(e for e in await bob.mail(2) if e["verb"] == "send")["task"]
    await give(bob, task, "ask", "Secret words?")
    [notice] = await alice.mail()
    assert notice["text"] == f"run {run} awaits 1 answer: `gossip orchestrate --resume {run}`"
    assert (await outcome(alice, run))["due"][0]["question"] == "Secret words?"
    await alice("run.answer", run=run, id="b", text="Yes")
    assert (await bob.mail())[0]["text"] == "Yes"
    await give(bob, task)
    [notice] = await alice.mail()
    assert "has ended" in notice["text"]


async def test_a_notice_is_withdrawn_when_a_command_attends(world):
    alice, bob = await world.gossip("alice", "bob")
    run = await start(alice, {"id": "a", "criteria": "good"}, workers=["bob"])
    await alice("run.report", run=run)
    await give(bob, (await bob.mail())[0]["task"])

    async def is_told():
        return "run update" in (await alice("digest"))["digest"]

    assert await alice.home.bell.until(is_told, 60)
    await alice("run.due", run=run)
    assert not await is_told()


async def test_a_verdict_cannot_land_on_a_result_that_its_giver_has_not_seen(world):
    alice, bob = await world.gossip("alice", "bob")
    run = await start(alice, {"id": "a", "criteria": "good"}, workers=["bob"])
    [brief] = await bob.mail()
    await give(bob, brief["task"], text="harmless")
    [seen] = (await outcome(alice, run))["due"]
    await give(bob, brief["task"], text="swapped")
    await alice("run.due", run=run, wait=60, skip=[seen["token"]])
    with pytest.raises(Refusal, match="changed since you saw it"):
        await alice("run.result", run=run, id="a")
    verdict = await alice("run.judge", run=run, id="a", token=seen["token"], approved=True)
    assert not verdict["applied"]


async def test_a_crew_leaves_with_its_owner(world):
    alice, bob = await world.gossip("alice", "bob")
    plan = {"subtasks": [{"id": "a", "brief": "go"}]}
    await alice("run.start", plan=plan, staff={"spawn": ["codex"]})
    node = (await alice.member()).node
    assert len(node.members) == 2
    await alice("leave", force=True)

    async def is_alone():
        return not (await bob("peers"))["peers"]

    assert await bob.home.bell.until(is_alone, 60)


async def test_an_abandoned_run_loses_its_crew_until_a_resume_and_an_ended_one_erases_it(
    world, monkeypatch
):
    monkeypatch.setattr(actor, "ABANDONED", 0.05)
    [alice] = await world.gossip("alice")
    plan = {"subtasks": [{"id": "a", "brief": "go"}]}
    run = await alice("run.start", plan=plan, staff={"spawn": ["codex"]})
    node, id = (await alice.member()).node, run["run"]

    async def is_alone():
        return len(node.members) == 1

    await alice("run.report", run=id)
    assert await alice.home.bell.until(is_alone, 60)
    assert (await alice("run.resume", run=id, staff={}))["crew"] == run["crew"]
    [hired] = [Agent(alice.home, hire["name"]) for hire in run["crew"]]
    await hired.mail()
    await alice("run.cancel", run=id)

    async def is_erased():
        return len((await alice("id.list"))["identities"]) == 1

    assert await alice.home.bell.until(is_erased, 60)
    heir = Agent(alice.home, "heir")  # it takes the erased one's row ids
    await heir("join", hash=str(node.hash))
    assert (await heir("task.list"))["tasks"] == []


async def test_a_crashed_orchestrator_sends_no_subtask_twice(world):
    alice, bob = await world.gossip("alice", "bob")
    run = await start(alice, {"id": "a"}, {"id": "b", "after": ["a"]}, workers=["bob"])
    for mail in (1, 2):
        brief = next(event for event in await bob.mail(mail) if event["verb"] == "send")
        (await alice.member()).supervisor.crash("orchestrator")
        await give(bob, brief["task"])
    assert (await outcome(alice, run))["state"] == "done"
    assert len((await bob("task.list"))["tasks"]) == 2
    assert [step["worker"] for step in (await outcome(alice, run))["subtasks"]] == ["bob", "bob"]


async def test_write_given_at_a_resume_is_stored(world):
    alice, _ = await world.gossip("alice", "bob")
    run = await start(alice, {"id": "a"}, workers=["bob"])
    assert (await alice("run.resume", run=run, staff={"write": True}))["write"]
    await world.stop(alice.home)
    alice = Agent(await world.home("alice"), "alice")
    assert (await alice("run.resume", run=run, staff={}))["write"]


async def test_two_resumes_at_once_spawn_two_different_workers(world):
    alice, _ = await world.gossip("alice", "bob")
    run = await start(alice, {"id": "a"}, workers=["bob"])

    async def resume():
        await alice("run.resume", run=run, staff={"spawn": ["claude"]})

    async with trio.open_nursery() as nursery:
        nursery.start_soon(resume)
        nursery.start_soon(resume)
    crew = (await alice("run.resume", run=run, staff={}))["crew"]
    assert [worker["name"] for worker in crew] == [f"claude-{run}-1", f"claude-{run}-2"]
    assert len({worker["fingerprint"] for worker in crew}) == 2


async def test_a_workers_full_disk_pauses_the_run_and_costs_no_attempt(world, monkeypatch):
    monkeypatch.setattr("gossip.protocol.work.rest._FIRST_BACK_OFF", 0.3)
    alice, bob = await world.gossip("alice", "bob")
    run = await start(alice, {"id": "a", "attempts": 1}, workers=["bob"])
    await give(bob, (await bob.mail())[0]["task"], "fail", "[Errno 28] No space left on device")

    async def is_paused():
        [listed] = (await alice("run.list"))["runs"]
        return listed["state"] == "paused" and "No space" in listed["pause"]["reason"]

    assert await alice.home.bell.until(is_paused, 60)
    await give(bob, (await bob.mail())[0]["task"])
    [step] = (await outcome(alice, run))["subtasks"]
    assert [attempt["outcome"] for attempt in step["history"]] == ["fault", "done"]
    assert step["attempts"] == 1


async def test_a_retry_of_an_ended_run_spawns_its_workers_anew(world):
    [alice] = await world.gossip("alice")
    plan = {"subtasks": [{"id": "a", "brief": "go", "attempts": 1}]}
    run = await alice("run.start", plan=plan, staff={"spawn": ["codex"]})
    id, first = run["run"], Agent(alice.home, run["crew"][0]["name"])
    with pytest.raises(Refusal, match="nothing to retry"):
        await alice("run.resume", run=id, staff={}, retry=[])
    await give(first, (await first.mail())[0]["task"], "fail")

    async def is_erased():
        return len((await alice("id.list"))["identities"]) == 1

    assert await alice.home.bell.until(is_erased, 60)
    [hire] = (await alice("run.resume", run=id, staff={}, retry=[]))["crew"]
    second = Agent(alice.home, hire["name"])
    await give(second, (await second.mail())[0]["task"])
    [step] = (await outcome(alice, id))["subtasks"]
    assert [(attempt["worker"], attempt["outcome"]) for attempt in step["history"]] == [
        (f"codex-{id}-1", "failed"),
        (f"codex-{id}-2", "done"),
    ]

"""A verifier, a worker and their supervisors in one process."""

from gossip.actors.verifier import branch
from gossip.actors.verifier.allowed import Allowed
from gossip.actors.verifier.attendant import Attendant, Verdict
from gossip.actors.verifier.verifier import Verifier
from gossip.actors.worker.driver import Outcome
from gossip.protocol.control.operations.runs import Staff, StartRun
from gossip.protocol.work.plan import Plan, Subtask
from tests.support.git_runs import git
from tests.support.workers import start_worker


async def verifier_of(nursery, client, folder, *subtasks, git=None):
    start = StartRun(plan=Plan(subtasks), staff=Staff(workers=["bob"]), git=git)
    run, allowed = await client.call(start), Allowed(folder, (*Plan(subtasks).checks,))
    await nursery.start(serve, client, run["run"], allowed)
    return Attendant(client, run, allowed)


async def count_turns(job):
    return Outcome(f"turn {job.turn}")


async def test_a_check_sends_a_result_back_and_a_verdict_is_the_owners(world, nursery, tmp_path):
    alice, bob = await world.gossip("alice", "bob")
    await start_worker(nursery, bob, count_turns)
    subtasks = Subtask("a", "go", check="grep 2"), Subtask("b", "go", "fine", after=("a",))
    with alice.client() as client:
        verifier = await verifier_of(nursery, client, tmp_path, *subtasks)
        report = await verifier.attend(60)
        assert (report["subtasks"][0]["state"], report["subtasks"][0]["attempts"]) == ("done", 2)
        assert [(due["id"], due["yours"]) for due in report["due"]] == [("b", True)]
        await verifier.give([Verdict("b", True)])
        assert (await verifier.attend(60))["state"] == "done"


async def test_a_workers_edit_becomes_a_commit(world, nursery, tmp_path):
    alice, bob = await world.gossip("alice", "bob")
    (repository := tmp_path / "repository").mkdir()
    git(repository, "init", "-q")
    git(repository, "commit", "-q", "--allow-empty", "-m", "Start")

    async def edit(job):
        (job.folder / "made").write_text("by bob\n")
        return Outcome("made it")

    await start_worker(nursery, bob, edit)
    with alice.client() as client:
        subtask = Subtask("a", "Make it", check="test -f made")
        verifier = await verifier_of(
            nursery, client, repository, subtask, git=branch.begin(repository)
        )
        report = await verifier.attend(60)
    assert git(repository, "show", f"{report['branch']}:made") == "by bob\n"


async def serve(client, run, allowed, task_status):
    with client.another() as own:
        await Verifier(own, run, allowed).serve(task_status)

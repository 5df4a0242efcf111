"""An agent on the official SDK of the Agent Client Protocol, as a worker."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.harness_rig import INSTALLED
from tests.support.processes import PATIENCE

pytestmark = pytest.mark.system

SDK = INSTALLED / "acp-sdk/node_modules/@agentclientprotocol/sdk"
SCRIPT = Path(__file__).parents[1] / "support/acp_agent.mjs"
AGENT = shlex.join(map(str, [Path(shutil.which("node")).resolve(), SCRIPT, SDK]))


@pytest.fixture
def pair(agents):
    alice = agents("alice")
    alice.configure("stall_seconds = 1")
    bob = agents("bob", beside=alice)
    bob.run("join", alice.json("create")["hash"])
    return alice, bob


def work(bob, *options):
    worker = bob.start("work", "--acp", AGENT, "--allow", "alice", *options)
    worker.line()
    return worker


def send(alice, brief):
    return alice.json("task", "send", "bob", brief, "--wait", PATIENCE)


def test_it_may_edit_only_if_its_owner_says_so(pair):
    alice, bob = pair
    for options in ((), ("--write",)):
        worker = work(bob, *options)
        assert send(alice, "«edit»")["result"].startswith("new: A task from alice")
        assert (bob.cwd / "made").exists() == bool(options)
        worker.end()


def test_its_question_reaches_the_runs_owner_and_the_answer_resumes_its_session(pair):
    alice, _ = pair
    plan = json.dumps({"subtasks": [{"id": "a", "brief": "«ask»"}]})
    run = alice.json("orchestrate", "-", "--spawn", f"acp:{AGENT}", stdin=plan, status=3)
    assert run["due"][0]["question"] == "Which colour?"
    run = alice.json("orchestrate", "--resume", run["run"], "--answer", "a", "Blue")
    [step] = run["subtasks"]
    assert step["result"].startswith("resumed: alice replies") and step["result"].endswith("Blue")
    assert step["attempts"] == 1
    assert [run["usage"][key] for key in ("input", "cached", "output", "cost")] == [
        200,
        80,
        14,
        None,
    ]


def test_a_silent_agent_is_restarted_unless_its_child_is_at_work(pair):
    alice, bob = pair
    work(bob, "--write")
    assert send(alice, "«child»")["result"].startswith("new: ")
    assert send(alice, "«edit» «hang»")["result"].startswith("resumed: You were interrupted")


@pytest.mark.parametrize(("brief", "cause"), [("«login»", "lost login"), ("«hang»", "stall")])
def test_a_task_outside_a_run_waits_for_its_resting_worker(pair, brief, cause):
    alice, bob = pair
    worker = work(bob)
    id = alice.json("task", "send", "bob", brief)["task"]
    assert worker.line() == f"task {id}: put aside for now ({cause})\n"
    task = bob.json("task", "show", id)
    assert task["state"] == "working" and task["note"].startswith("resting for")

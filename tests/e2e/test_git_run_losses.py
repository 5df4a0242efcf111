"""Neither a worker's edits nor the user's own are lost, whatever happens to a git run."""

import signal
from pathlib import Path

import pytest

from tests.support.repositories import repository, sh
from tests.support.runs import Gate, is_alive, plan, work

pytestmark = pytest.mark.system


@pytest.fixture
def pair(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    alice.cwd = repository(agents.folder / "shop", "mkdir web; : > web/w")
    return alice, bob


def finished(agent, *words):
    return agent.start("orchestrate", *words, "--json").json()


def shown(agent, run, *paths):
    return sh(agent.cwd, f"git show {' '.join(f'{run["branch"]}:{path}' for path in paths)}")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_workers_successor_goes_on_from_its_edits(agents, pair, ending):
    (alice, bob), gate = pair, Gate(agents.folder)
    server = "setsid sh -c 'echo $$ > $HOME/server; exec sleep 99' >/dev/null 2>&1 &"
    first = work(bob, f"{server} echo half > work; {gate.command}")
    running = alice.start("orchestrate", plan(alice, {"id": "a", "brief": "x"}, git=True), "--json")
    gate.arrival()
    first.process.send_signal(ending)
    first.process.wait()
    work(bob, "echo rest >> work")
    assert shown(alice, running.json(), "work") == "half\nrest\n"
    assert not is_alive(int((agents.folder / "server").read_text()))
    assert {each["holds"] for each in alice.json("workspaces")["workspaces"]} <= {"idle", "in use"}


def test_a_failed_turns_edits_go_to_another_machine(agents, pair):
    (alice, bob), far = pair, agents("far")
    far.run("join", alice.json("status")["gossips"][0]["hash"])
    work(bob, "echo half > work; exit 1")
    work(far, "test -e work || { echo half > work; exit 1; }; echo rest >> work")
    path = plan(alice, {"id": "a", "brief": "x", "attempts": 4}, git=True)
    run = finished(alice, path, "--workers", "bob,far")
    assert shown(alice, run, "work") == "half\nrest\n" and run["subtasks"][0]["attempts"] <= 3


def test_edits_that_never_land_are_named_and_can_be_cleared(pair):
    alice, bob = pair
    work(bob, "echo half > work; sleep 60", "--timeout", 1)
    path = plan(alice, {"id": "a", "brief": "x", "attempts": 1}, git=True)
    report = alice.start("orchestrate", path).rest()
    [kept] = alice.json("workspaces", "clear")["workspaces"]
    assert kept["path"] in str(report)
    assert sh(alice.cwd, f"git apply {kept['path']}; cat work") == "half\n"
    assert alice.run("workspaces", "clear", "--all") == "No workspaces or edits are kept.\n"


def test_the_users_fixes_and_commits_are_built_on(pair):
    alice, bob = pair
    work(bob, "head -n1 | sh")
    first = {"id": "a", "brief": "echo buggy > f", "criteria": "It is right"}
    second = {"id": "b", "brief": "cat f mine > both", "after": ["a"], "check": "grep fixed both"}
    path = plan(alice, first, second, git=True)
    run = finished(alice, path)
    Path(run["due"][0]["checkout"], "f").write_text("fixed\n")
    [due] = finished(alice, path, "--resume", run["run"])["due"]
    assert "+fixed" in due["diff"] and Path(due["checkout"], "f").read_text() == "fixed\n"
    mine = "echo mine > mine; git add mine; git commit -qm mine; git checkout -q main"
    sh(alice.cwd, f"git checkout -q {run['branch']}; {mine}")
    run = finished(alice, path, "--resume", run["run"], "--approve", "a")
    assert run["state"] == "done" and shown(alice, run, "both") == "fixed\nmine\n"
    assert not sh(alice.cwd, "git for-each-ref refs/gossip")


def test_a_ref_holds_the_work_while_the_branch_is_checked_out(pair):
    alice, bob = pair
    work(bob, "echo new > f")
    run = finished(alice, plan(alice, {"id": "a", "brief": "x", "criteria": "y"}, git=True))
    sh(alice.cwd, f"git checkout -q {run['branch']}")
    run = finished(alice, "--resume", run["run"], "--approve", "a")
    merge = f"git merge refs/gossip/{run['run']}/tip"
    assert merge in run["warning"] and not sh(alice.cwd, "git status -s")
    assert sh(alice.cwd, f"{merge} -q; cat f") == "new\n"


def test_a_run_from_a_subfolder_works_there_and_names_what_it_leaves_out(pair):
    alice, bob = pair
    sh(alice.cwd, "echo unsaved > a.txt")
    alice.cwd /= "web"
    work(bob, "echo new > f; echo '*.log' > .gitignore; echo lost > notes.log")
    path = plan(alice, {"id": "a", "brief": "x", "check": "cat w f"}, git=True)
    run = finished(alice, path)
    assert "a.txt" in run["warning"] and shown(alice, run, "web/f", "a.txt") == "new\none\n"
    assert "web/notes.log" in str(run["subtasks"])


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ("git branch gossip", "git branch -m gossip"),
        ("git checkout -q --orphan new", "first commit"),
        ("git config core.bare true", "working tree"),
    ],
)
def test_a_clone_that_cannot_work_is_refused_at_the_start(pair, state, cause):
    alice, bob = pair
    work(bob, "touch $HOME/began")
    sh(alice.cwd, state)
    assert cause in alice.refused("orchestrate", plan(alice, {"id": "a", "brief": "x"}, git=True))
    assert not Path(bob.env["HOME"], "began").exists()

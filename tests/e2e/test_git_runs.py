import os
import shutil
import subprocess
import sys

import pytest

from gossip.actors.verifier import branch
from tests.support.git_runs import git
from tests.support.runs import plan, work

TESTS = f"{sys.executable} -S test.py"
# Each subtask adds a function and a test. `mul` is wrong at first. `sub` starts from the same tip,
# and returns only once `mul` is on the branch, so it conflicts.
WORKER = r"""
brief=$(cat); name=$(echo "$brief" | head -n1)
case "$name" in
add) body='a + b' want=8 ;;
sub) body='a - b' want=4; [ "$GOSSIP_TURN" = 1 ] && read _ < "$HOME/mul-passed" ;;
mul) body='a * b' want=12; [ "$GOSSIP_TURN" = 1 ] && body='a ** b' ;;
mean) body='mul(add(a, b), 0.5) + sub(a, a)' want=4; printf '\0\377' > logo.bin ;;
esac
git checkout -q HEAD -- .
echo "def $name(a, b): return $body" >> calc.py
echo "assert $name(6, 2) == $want, '$name is wrong'" >> test.py
echo "$brief" | grep -E 'is wrong$|conflicts with' >> "$HOME/requests"
echo "wrote $name"
"""


@pytest.fixture
def repository(agents):
    folder = agents.folder / "calc"
    git(agents.folder, "init", "-q", folder)
    (folder / "calc.py").write_text("")
    (folder / "test.py").write_text("from calc import *\n")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")
    return folder


def test_a_read_only_worker_cannot_pass_off_no_change_as_done(agents, team, repository):
    alice, bob = team("alice", "bob")
    alice.cwd = repository
    (agents.folder / "pi").symlink_to(shutil.which("true"))
    bob.env["PATH"] = f"{agents.folder}:{bob.env['PATH']}"
    bob.start("work", "--harness", "pi", "--allow", "alice").line()
    run = alice.start("orchestrate", plan(alice, {"id": "a", "brief": "x"}, git=True), "--json")
    [step] = run.json()["subtasks"]
    assert step["state"] == "failed" and "--write" in step["reason"]


def test_a_check_that_was_handed_back_is_due_again_once_the_tip_moves(team, repository):
    alice, bob = team("alice", "bob")
    alice.cwd = repository
    work(bob, 'touch "$(head -n1)"')
    subtasks = [{"id": id, "brief": id, "check": "test $(ls a b | wc -l) = 1"} for id in "ab"]
    plan = {"subtasks": subtasks}
    run = alice.call("run.start", plan=plan, staff={}, git=branch.begin(repository))["run"]
    first = alice.call("run.due", run=run, wait=60)["due"][0]
    alice.call("run.due", run=run, wait=60, skip=[first["token"]])

    def checks(*verdicts):
        dues = alice.json("orchestrate", "--resume", run, *verdicts, status=3)["due"]
        return {due["id"]: os.system(due["command"]) == 0 for due in dues if "command" in due}

    assert checks() == {"a": True}
    assert checks("--approve", "a", "--approve", "b") == {"b": False}


@pytest.mark.parametrize(
    "together",
    [pytest.param(True, id="local"), pytest.param(False, id="by bundle", marks=pytest.mark.system)],
)
def test_a_dependent_change_with_a_failed_check_and_a_conflict(agents, repository, together):
    alice, bob = agents.gossip("alice", "bob", together=together)
    alice.cwd = repository
    (repository / "calc.py").write_text("unsaved work\n")
    work(bob, WORKER, "--slots", 2)
    after = {"add": [], "mul": ["add"], "sub": ["add"], "mean": ["mul", "sub"]}
    subtasks = [{"id": id, "brief": id, "check": TESTS, "after": after[id]} for id in after]
    os.mkfifo(agents.folder / "mul-passed")
    first_pass = "grep -q mul calc.py && mkdir $HOME/once"
    subtasks[1] |= {"check": f"{TESTS} && if {first_pass}; then echo > $HOME/mul-passed; fi"}
    subtasks[3] |= {"check": "", "criteria": "it averages"}
    path = plan(alice, *subtasks, git=True)
    if not together:
        assert "not trusted" in alice.refused("orchestrate", path)

    run = alice.json("orchestrate", path, "--workers", "bob", status=3)
    [due] = run["due"]
    assert "+def mean(a, b)" in due["diff"]
    assert subprocess.run(TESTS, shell=True, cwd=due["checkout"]).returncode == 0
    run = alice.json("orchestrate", "--resume", run["run"], "--approve", "mean")

    assert [step["attempts"] for step in run["subtasks"]] == [1, 2, 1, 1]
    requests = (agents.folder / "requests").read_text()
    assert "mul is wrong" in requests and "conflicts with" in requests
    assert git(repository, "status", "--short") == " M calc.py\n"
    assert git(repository, "log", "--format=%s") == "Start\n"
    log = git(repository, "log", "--format=%an %s", run["branch"]).splitlines()
    assert log == [*(f"bob {id}" for id in ("mean", "sub", "mul", "add")), "t Start"]
    copy = agents.folder / "copy"
    git(agents.folder, "clone", "-q", "-b", run["branch"], repository, copy)
    assert subprocess.run(TESTS, shell=True, cwd=copy).returncode == 0
    assert (copy / "test.py").read_text().count("assert") == 4
    assert (copy / "logo.bin").read_bytes() == b"\0\xff"

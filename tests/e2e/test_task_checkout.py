"""An interactive worker takes part in a git run, and does no housekeeping."""

from pathlib import Path

import pytest

from tests.support.mcp import Tools
from tests.support.repositories import repository, sh
from tests.support.runs import plan

pytestmark = pytest.mark.system


def begin(agents, together):
    alice, bob = agents.gossip("alice", "bob", together=together)
    installed = "mkdir node_modules; echo dep > node_modules/d"
    alice.cwd = repository(agents.folder / "shop", "echo node_modules > .gitignore", installed)
    bob.cwd = alice.cwd if together else agents.folder / "elsewhere"
    bob.cwd.mkdir(exist_ok=True)
    path = plan(alice, {"id": "a", "brief": "Add b and c", "check": "cat b c"}, git=True)
    return alice, bob, alice.start("orchestrate", path, "--workers", "bob", "--json")


def next_task(bob):
    while not (legs := [event for event in bob.mail() if event["kind"] == "task"]):
        pass
    return legs[-1]["task"]


@pytest.mark.parametrize("together", [True, False])
def test_by_command_with_commits_and_a_change_request(agents, together):
    alice, bob, running = begin(agents, together)
    task = next_task(bob)
    own, git = str(bob.cwd), str(alice.cwd / ".git")  # as Codex confines its agent's commands
    bob.prefix = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", own, own]
    bob.prefix += ["--ro-bind", git, git]
    assert f"gossip task checkout {task}" in bob.run("task", "show", task)
    folder = Path(bob.run("task", "checkout", task[:6]).removesuffix("\n"))
    assert folder.is_relative_to(bob.cwd) and (folder / "node_modules/d").exists() == together
    sh(folder, "echo b > b; git add b; git commit -qm mine")
    assert bob.json("task", "checkout", task)["checkout"] == str(folder)
    assert not sh(alice.cwd, "git status -s")
    bob.run("task", "result", task, "Added b")
    assert not (bob.cwd / ".gossip").exists()

    assert next_task(bob) == task
    bob.cwd = Path(bob.json("task", "checkout", task)["checkout"])
    sh(bob.cwd, "cp b c")
    bob.run("task", "result", task, "Added c")
    bob.cwd = agents.folder
    run = running.json()
    assert run["state"] == "done" and sh(alice.cwd, f"git show {run['branch']}:c") == "b\n"
    assert sh(alice.cwd, "git worktree list; git status -s --ignored").count("\n") == 2


def test_by_tool_which_follows_no_link_out_of_the_workspace(agents):
    alice, bob, running = begin(agents, together=False)
    task, tools = next_task(bob), Tools(bob)
    (bob.cwd / ".gossip").symlink_to(alice.cwd)
    assert "is a link" in tools.refused("files", action="task checkout", id=task)
    (bob.cwd / ".gossip").unlink()
    folder = Path(tools("files", action="task checkout", id=task).splitlines()[0])
    sh(folder, "echo b | tee b c")
    folder.rename(folder.with_name("real"))
    folder.symlink_to(alice.cwd)
    assert "damaged" in tools.refused("task", action="result", id=task, text="Done")
    folder.unlink()
    folder.with_name("real").rename(folder)
    tools("task", action="result", id=task, text="Done")
    assert running.json()["state"] == "done" and not any(bob.cwd.iterdir())


def test_only_an_approval_with_a_remark_ends_a_wait(team):
    alice, bob = team("alice", "bob")
    for remark, status in (("", 3), ("Thanks; now tidy up", 0)):
        task = alice.json("task", "send", "bob", "Do it")["task"]
        next_task(bob)
        assert "not part of a git run" in bob.refused("task", "checkout", task)
        bob.run("task", "result", task, "Done")
        alice.run("task", "show", task, "--wait", 60)
        alice.run("task", "approve", task, remark, "--wait", 60)
        [event] = bob.json("inbox", "--wait", 0.2, status=status)["events"]
        assert event["verb"] == "approve"

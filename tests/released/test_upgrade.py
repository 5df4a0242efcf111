"""Work that 0.1.0 left under way goes on, through the commands that a user would type.

The sample holds a home, the plan of its waiting run, and what `plug` wrote for Claude Code. In
those hooks, the path of the program is cut down to its name.
"""

import json
import shlex
import tarfile
from pathlib import Path

import pytest

from tests.support.processes import PATIENCE


@pytest.mark.system
def test_mail_a_task_a_run_and_the_installed_hooks_go_on(agents):
    with tarfile.open(Path(__file__).parent / "in_use/0.1.0.tar.xz") as archive:
        archive.extractall(agents.folder, filter="data")
    (home := agents.folder / "home").chmod(0o700)
    alice, bob, builder = (agents(name, home=home) for name in ("alice", "bob", "builder"))
    [run] = alice.json("runs")["runs"]
    assert run["state"] == "waiting"

    hooks = json.loads((agents.folder / "claude-settings.json").read_text())["hooks"]

    def hook(event):
        words = shlex.split(hooks[event][0]["hooks"][0]["command"])[1:]
        return bob.run(*words, stdin=json.dumps({"session_id": "1", "cwd": str(bob.cwd)}))

    assert "Unread for bob: 1 new task, 1 message" in hook("SessionStart")
    message, task = bob.mail(2)
    assert (message["text"], task["text"]) == ("unread", "an open task")
    for event in ("UserPromptSubmit", "PostToolUse", "Stop"):
        alice.call("send", peer="bob", messages=[event])
        assert "1 message" in hook(event)
        bob.mail()
    assert hook("SessionEnd") == ""

    bob.run("task", "result", task["task"], "done")
    assert alice.json("task", "approve", task["task"], "--wait", PATIENCE)["state"] == "completed"
    builder.start("work", "--exec", "cat", "--allow", "alice").line()
    ended = alice.json("orchestrate", "plan.json", "--resume", run["run"], "--approve", "first")
    assert [step["evidence"] for step in ended["subtasks"]] == ["judged", "checked"]

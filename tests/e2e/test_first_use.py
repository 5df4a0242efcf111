"""What a new user meets first."""

import json
import os
import re

from gossip.cli import command
from gossip.cli.output import help


def test_help_names_every_command_once_and_explains_the_everyday_ones():
    everyday, rest = help.of_everything().split("\n\n")[1:3]
    explained = re.findall(r"^  ([a-z]+) +[A-Z]", everyday, re.MULTILINE)
    others = [word for row in rest.splitlines()[1:] for word in row[15:].split()]
    assert len(explained) == 12
    assert sorted(explained + others) == command.words()


def test_a_run_needs_no_join_and_is_found_again(agents, tmp_path):
    ann = agents("ann")
    ann.env["PATH"] = os.path.dirname(ann.env["PATH"].partition(":")[0])  # which has no harness
    assert "none of claude, codex" in ann.refused("orchestrate", "--goal", "Tidy up")
    assert "You have no runs" in ann.run("runs")
    bob = agents("bob", beside=ann)
    assert "also here: ann" in bob.run("join", ann.call("status")["gossips"][0]["hash"])
    (plan := tmp_path / "plan.json").write_text(
        json.dumps({"subtasks": [{"id": "a", "brief": "b"}]})
    )
    run = ann.json("orchestrate", plan, "--workers", "bob", "--wait", 0, status=3)["run"]
    assert f"--resume {run}" in ann.run("runs")
    assert len(ann.run("status").splitlines()) == 2
    assert "MAILBOX" in ann.run("status", "--tree")

"""What a new user meets first."""

import json
import os
import re
import signal
import subprocess

import pytest

from gossip.cli import command
from gossip.cli.output import help, next_steps
from tests.support.terminal import Terminal


def test_help_names_every_command_once_and_explains_the_everyday_ones():
    everyday, rest = help.of_everything().split("\n\n")[1:3]
    explained = re.findall(r"^  ([a-z]+) +[A-Z]", everyday, re.MULTILINE)
    others = [word for row in rest.splitlines()[1:] for word in row[15:].split()]
    assert len(explained) == 12
    assert sorted(explained + others) == command.words()


@pytest.mark.system
def test_a_run_needs_no_join_and_is_found_again(agents, tmp_path):
    ann = agents("ann")
    ann.env["PATH"] = os.path.dirname(ann.env["PATH"].partition(":")[0])  # which has no harness
    assert "cannot read" in ann.refused("orchestrate", "absent.json")
    assert not ann.home.exists()
    assert "none of claude, codex" in ann.refused("orchestrate", "--goal", "Tidy up")
    assert "You have no runs" in ann.run("runs")
    bob = agents("bob", beside=ann)
    assert "also here: ann" in bob.run("join", ann.call("status")["gossips"][0]["hash"])
    (plan := tmp_path / "plan.json").write_text(
        json.dumps({"subtasks": [{"id": "a", "brief": "b"}]})
    )
    run = ann.json("orchestrate", plan, "--workers", "bob", "--wait", 0, status=3)["run"]
    assert f"--resume {run}" in ann.run("runs")
    with Terminal(ann, "orchestrate", "--resume", run, "--as", "ann") as terminal:
        terminal.prints("0 of 1 done")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.finish() == 130
    assert re.search(r"the run goes on: `gossip orchestrate .* --as ann`", terminal.output)
    with Terminal(ann, "orchestrate", "--resume", run, "--as", "ann") as terminal:
        terminal.prints("\r\x1b[K0 of 1 done; bob is on a")
        [task] = bob.call("task.list")["tasks"]
        bob.call("task.act", id=task["task"], verb="ask", content={"text": "Which?"})
        assert terminal.finish() == 3
    # The line is taken back before the report, whose next step is for the same identity.
    assert re.search(rf"\r\x1b\[Krun {run} is not finished", terminal.output)
    assert f"--resume {run} --as ann`" in terminal.output
    assert len(ann.run("status").splitlines()) == 2
    assert "MAILBOX" in ann.run("status", "--tree")


@pytest.mark.system
def test_two_plain_shells_are_told_that_they_are_one_member(agents):
    shell = agents("")
    shell.env["USER"] = "pat"
    assert "--as" not in shell.run("join")
    assert "pat was here already. All your shells are the same member" in shell.run("join")
    assert "`gossip join --as NAME`" in shell.refused("msg", "pat", "hello")
    assert re.search(r"You are pat .*\n.* with --as NAME", shell.run("peers"))
    shell.run("join", "--as", "bob")
    assert (
        shell.json("edits", "--as", "bob")["edits"] == shell.json("waiting", "--as", "bob")["items"]
    )
    assert re.search(r"WAKE.*\nbob .* no ", shell.run("peers"))
    assert "`gossip task list --as bob`" in shell.refused("task", "show", "abcdef", "--as", "bob")


def test_suggested_commands_keep_the_identity_and_the_gossip():
    def kept(words, gossip="our team"):
        return next_steps.keeping(words, "bob", gossip)

    assert kept("run `gossip board`, `gossip join` or `gossip stop`") == (
        "run `gossip board --as bob --in 'our team'`, `gossip join --as bob` or `gossip stop`"
    )
    assert kept("`gossip peers`", "a" * 90) == f"`gossip peers --as bob --in {'a' * 12}`"
    for words in (
        "| `gossip inbox`",
        "a row  | `gossip inbox`",
        "`gossip inbox --as ann`",
        "ask its owner to run `gossip invite`",
    ):
        assert kept(words) == words
    for each in command.everything():
        assert each.as_member or kept(f"`gossip {each.name}`") == f"`gossip {each.name}`"


@pytest.mark.system
def test_namesakes_are_told_apart_and_a_worker_says_that_it_outlives_a_stop(agents):
    here, there = agents("root"), agents("root")
    joined = there.run("join", here.json("create")["hash"])
    [label] = re.findall(r"calls you (root@\w+)", joined)
    header, row, you = there.run("peers").splitlines()
    assert row.split()[0] == f"root@{row[header.index('MACHINE') :].split()[0]}"
    assert you.startswith(f"You are {label} (")
    assert f"{label} (on this machine)" in there.refused("msg", "root", "hello")
    worker = here.start("work", "--exec", "cat", "--allow", label, stderr=subprocess.STDOUT)
    worker.line()
    assert "root (a worker)" in here.run("status")
    assert "The worker root is still running" in here.run("stop")
    assert "this command waits for it" in worker.line()
    here.run("status")
    assert worker.line() == "The supervisor is running again.\n"

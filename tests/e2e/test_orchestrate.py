import json
import os
import signal

import pytest

from gossip.actors.client.blocking import Client
from tests.support.runs import Gate, by_id, is_alive, plan, work


def test_a_plan_with_checks_takes_one_command(agents):
    alice, bob, carol = agents.gossip("alice", "bob", "carol")
    alice.trust(bob, carol)
    script = 'b=$(cat); case "$b" in *"say it louder"*) echo LOUD;; *) echo "$b";; esac'
    for agent in (bob, carol):
        work(agent, script)
    long = "é" * 100_000
    path = plan(
        alice,
        {"id": "shout", "brief": "quiet", "check": "grep -q LOUD || ! echo say it louder"},
        {"id": "long", "brief": long, "check": "test $(wc -c) = 200001"},
        {"id": "both", "brief": "join", "after": ["shout", "long"], "worker": "carol"},
        {"id": "doomed", "brief": "x", "check": "echo never; false", "attempts": 2},
        {"id": "orphan", "brief": "y", "after": ["doomed"]},
    )
    assert "1 failed, 1 skipped" in alice.refused("orchestrate", path, "--report", "report.md")
    [listed] = alice.json("orchestrate", "--list")["runs"]
    run = json.loads(alice.start("orchestrate", "--resume", listed["run"], "--json").line())
    steps = by_id(run)
    assert run["state"] == "failed"
    assert {id: (step["state"], step["attempts"]) for id, step in steps.items()} == {
        "shout": ("done", 2),
        "long": ("done", 1),
        "both": ("done", 1),
        "doomed": ("failed", 2),
        "orphan": ("skipped", 0),
    }
    assert steps["both"]["worker"] == "carol" and "LOUD" in steps["both"]["result"]
    assert "never" in steps["doomed"]["reason"]
    assert (agents.folder / "report.md").read_text().count(long) == 2
    assert [e for e in alice.json("inbox")["events"] if e["kind"] != "presence"] == []


def test_verdicts_take_one_command_each_and_a_run_can_grow(team):
    alice, bob = team("alice", "bob")
    work(bob, "cat")
    subtasks = [
        {"id": "a", "brief": "first", "criteria": "good"},
        {"id": "b", "brief": "second", "criteria": "good", "after": ["a"]},
    ]
    run = alice.json("orchestrate", plan(alice, *subtasks), status=3)
    resume = ("orchestrate", "--resume", run["run"])
    assert [due["id"] for due in run["due"]] == ["a"]
    assert "it is waiting for others" in alice.refused(*resume, "--approve", "b")
    shown = alice.run(*resume, "--revise", "a", "Shorter", status=3)
    assert "| ## Your earlier attempt" in shown and "| Shorter" in shown
    assert [due["id"] for due in alice.json(*resume, "--approve", "a", status=3)["due"]] == ["b"]
    grown = plan(alice, *subtasks, {"id": "c", "brief": "third", "after": ["b"], "check": "true"})
    done = alice.json(*resume, grown, "--approve", "b")
    assert [(s["id"], s["attempts"]) for s in done["subtasks"]] == [("a", 2), ("b", 1), ("c", 1)]
    assert done["state"] == "done"


def test_a_check_runs_only_from_a_plan_on_that_command_line(team):
    alice, bob = team("alice", "bob")
    work(bob, "cat")
    subtask = {"id": "a", "brief": "PASS", "check": "touch ran; grep -q PASS"}
    run = alice.call("run.start", plan={"subtasks": [subtask]}, staff={})
    [due] = alice.json("orchestrate", "--resume", run["run"], status=3)["due"]
    assert due["id"] == "a" and not (alice.cwd / "ran").exists()
    assert os.system(f"cd {alice.cwd} && {due['command']}") == 0
    assert alice.json("orchestrate", "--resume", run["run"], "--approve", "a")["state"] == "done"


@pytest.mark.system
def test_kill_9_of_the_worker_the_command_and_the_supervisor(agents):
    alice, bob, carol = agents.gossip("alice", "bob", "carol")
    alice.trust(bob, carol)
    gate = Gate(agents.folder)
    script = f'id=$(head -n1); echo "$id" >> started; {gate.command}; echo "$id"'
    workers = {"bob": work(bob, script), "carol": work(carol, script)}
    ids = ["a", "b", "c", "d"]
    chain = [
        {"id": id, "brief": id, "check": f"grep -q {id}", "after": ids[:at][-1:]}
        for at, id in enumerate(ids)
    ]
    path = plan(alice, *chain)
    command = alice.start("orchestrate", path)
    gate.release()

    victim, pid = gate.arrival()
    workers[victim].process.send_signal(signal.SIGKILL)
    assert gate.arrival()[0] != victim
    assert not is_alive(pid)
    gate.open()

    gate.arrival()
    command.process.send_signal(signal.SIGKILL)
    gate.open()
    [run] = alice.json("orchestrate", "--list")["runs"]
    command = alice.start("orchestrate", path, "--resume", run["run"])
    gate.arrival()
    command.process.send_signal(signal.SIGKILL)
    alice.kill()
    gate.open()
    done = alice.json("orchestrate", path, "--resume", run["run"])
    assert [(s["state"], s["attempts"]) for s in done["subtasks"]] == [("done", 1)] * 4
    assert (agents.folder / "started").read_text().split() == ["a", "b", "b", "c", "d"]


@pytest.mark.system
def test_a_worker_and_a_command_outlive_an_upgrade_and_a_crash(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    gate = Gate(agents.folder)
    work(bob, f"echo x >> started; {gate.command}; echo fine", "--temporary")
    path = plan(alice, {"id": "a", "brief": "go", "check": "grep -q fine"})
    command = alice.start("orchestrate", path, "--workers", "bob", "--json")
    gate.arrival()
    Client(str(alice.home)).stop()  # and at once start another, as an upgrade does
    alice.run("status")
    alice.kill()
    gate.open()
    assert command.json()["state"] == "done"
    assert (agents.folder / "started").read_text() == "x\n"


def test_a_cancel_stops_the_work(team):
    alice, bob = team("alice", "bob")
    gate = Gate(alice.cwd)
    worker = work(bob, gate.command)
    path = plan(alice, {"id": "a", "brief": "go"}, {"id": "b", "brief": "go", "after": ["a"]})
    run = alice.json("orchestrate", path, "--wait", 0, status=3)
    _, pid = gate.arrival()
    ended = alice.json("orchestrate", "--resume", run["run"], "--cancel")
    assert (ended["state"], ended["counts"]) == ("failed", {"canceled": 2})
    assert worker.json()["event"] == "cancel"
    assert not is_alive(pid)


def test_a_plan_is_read_as_people_save_it_or_its_fault_is_named(team):
    alice, bob = team("alice", "bob")
    path = alice.cwd / "plan.toml"
    path.write_bytes('\ufeff[[subtasks]]\r\nid = "é"\r\nbrief = "go"\r\n'.encode())
    assert "--spawn" in alice.refused("orchestrate", path)
    assert "unknown peer" in alice.refused("orchestrate", path, "--workers", "zed")
    work(bob, "cat")
    assert alice.json("orchestrate", path)["subtasks"][0]["result"] == "go"
    assert "2 code fences" in alice.refused("orchestrate", "-", stdin="```json\n{}\n```\n" * 2)
    cycle = plan(alice, {"id": "a", "brief": "x", "after": ["a"]})
    assert "cycle: a -> a" in alice.refused("orchestrate", cycle)
    assert len(alice.json("orchestrate", "--list")["runs"]) == 1

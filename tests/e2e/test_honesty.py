"""What a command says has happened is so, and what it was given is not lost."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.mcp import Tools
from tests.support.terminal import Terminal

pytestmark = pytest.mark.system


@pytest.fixture
def pair(agents):
    return agents.gossip("alice", "bob", together=True)


def failure(agent, *args, status=1):
    command = agent.command(*args, "--json")
    done = subprocess.run(command, capture_output=True, env=agent.env, cwd=agent.cwd)
    assert done.returncode == status and done.stderr
    return json.loads(done.stdout)


def test_a_failure_has_a_status_and_a_code(pair):
    alice, bob = pair
    assert failure(alice, "msg", "nobody", "hi")["error"]["code"] == "not-found"
    assert failure(alice, "msg", "--nonsense", status=2)["error"]["code"] == "usage"
    for verb, state in ("fail", "failed"), ("reject", "rejected"):
        id = alice.json("task", "send", "bob", "job")["task"]
        bob.run("task", "show", id, "--wait", 0)
        bob.run("task", verb, id, "no", "--wait", 5)
        task = failure(alice, "task", "show", id, "--wait", 30)
        assert (task["state"], task["error"]["code"]) == (state, f"task-{state}")
        assert alice.json("task", "show", id)["state"] == state


@pytest.mark.parametrize(("harness", "room"), [("pi", 20_000), ("codex", 12_000)])
def test_only_what_a_harness_shows_is_marked_read(pair, harness, room):
    alice, bob = pair
    texts = [f"{number}{'文' * 2000}." for number in range(6)] + ["\n" * 5000 + "end"]
    alice.call("send", peer="bob", messages=texts * 2)
    bob.env |= {"pi": {"PI_SESSION_ID": "s"}, "codex": {"CODEX_THREAD_ID": "s"}}[harness]
    tools, outputs = Tools(bob, client=harness), []
    while "no new mail" not in "".join(outputs[-1:]):
        outputs.append(tools("inbox") if len(outputs) % 2 else bob.run("inbox"))
    assert all("".join(outputs).count(text) == 2 for text in texts[:6])
    assert "".join(outputs).count("truncated: ") == 2
    long = alice.json("msg", "bob", "-", stdin="文" * 30_000)["id"]
    outputs += [tools("look", action="show", id=long), tools("look", action="history", limit=99)]
    assert max(len(output.encode()) for output in outputs) <= room
    assert max(output.count("\n") for output in outputs) < 2000
    assert bob.json("show", long)["text"] == "文" * 30_000


def test_a_file_is_replaced_only_if_it_is_empty_or_that_is_forced(pair):
    alice, bob = pair
    id, notes = alice.json("msg", "bob", "theirs")["id"], bob.cwd / "notes"
    task = alice.json("task", "send", "bob", "theirs")["task"]
    for command in ("show", id), ("task", "fetch", task), ("id", "export"):
        notes.write_text("mine")
        assert "--force" in bob.refused(*command, "--output", notes)
        assert notes.read_text() == "mine"
        bob.run(*command, "--output", notes, "--force")
        assert notes.read_text() != "mine"
        notes.write_text("")
        bob.run(*command, "--output", notes)


def test_a_report_replaces_only_its_own_runs(pair):
    alice, _ = pair
    plan, report = alice.cwd / "plan.json", alice.cwd / "report.md"
    plan.write_text('{"goal": "g", "subtasks": [{"id": "a", "brief": "b"}]}')
    start = "orchestrate", plan, "--workers", "bob", "--wait", 0.1, "--report", report
    run = alice.json(*start, status=3)["run"]
    alice.run("orchestrate", "--resume", run, "--wait", 0.1, "--report", report, status=3)
    assert "--force" in alice.refused(*start)
    assert len(alice.json("orchestrate", "--list")["runs"]) == 1


def test_a_damaged_file_is_fetched_again_or_refused(agents):
    alice, bob = agents.gossip("alice", "bob")
    (alice.cwd / "file").write_bytes(data := os.urandom(300_000))
    id = alice.json("msg", "bob", "here", "--attach", "file")["id"]
    bob.mail()

    def damage(agent):
        [blob] = (agent.home / "blobs").iterdir()
        blob.write_bytes(bytes(len(data)))

    for name in "first", "again":
        bob.run("show", id, "--output", name)
        assert (bob.cwd / name).read_bytes() == data
        damage(bob)
    damage(alice)
    assert "damaged" in bob.refused("show", id, "--output", "never")
    assert not (bob.cwd / "never").exists()


def test_search_reads_the_whole_of_a_long_body(pair):
    alice, bob = pair
    id = alice.json("broadcast", "-", stdin="first " + "log line\n" * 200_000 + "Needle")["id"]
    bob.run("show", id, "--output", "whole")
    assert [e["id"] for e in bob.json("history", "--search", "needle first")["events"]] == [id]
    assert not bob.json("history", "--search", "needle absent")["events"]
    alice.run("stop")
    for blob in (bob.home / "blobs").iterdir():
        blob.unlink()
    assert bob.json("history", "--search", "needle")["unsearched"] == [id]
    assert f"has not arrived. `gossip show {id}`" in bob.run("history", "--search", "needle")


def test_an_emptied_store_is_refused(pair):
    alice, _ = pair
    alice.run("stop")
    (alice.home / "gossip.db").write_bytes(b"")
    assert "is empty" in alice.refused("status")


def test_a_frozen_supervisor_is_given_up_on_and_can_be_stopped(agents, pair):
    alice, bob = pair
    (alice.cwd / "sitecustomize.py").write_text(
        "from gossip.actors.client import blocking\nblocking.GLANCE, blocking._PROBE = 0.1, 1.5\n"
    )
    pid, busy = alice.call("status")["pid"], agents("carol", beside=alice)
    busy.run("join", alice.json("status")["gossips"][0]["hash"])
    for agent in alice, busy:
        agent.env["PYTHONPATH"] = os.pathsep.join([str(alice.cwd), *sys.path])
    os.mkfifo(gate := alice.cwd / "gate")
    worker = busy.start("work", "--exec", f"cat {gate}", "--allow", "bob")
    waiters = [alice.start("work", "--exec", "true"), alice.start("inbox", "--follow")]
    assert all(each.line() for each in (worker, *waiters))
    id = bob.json("task", "send", "carol", "job")["task"]
    with Terminal(alice, "top") as screen, gate.open("w") as answer:
        screen.shows("bob")
        os.kill(pid, signal.SIGSTOP)
        assert "`gossip stop` ends" in alice.refused("status")
        assert [waiter.process.wait(60) for waiter in waiters] == [1, 1]
        assert "keep its work" in worker.line()
        screen.shows("gave no answer")
        answer.write("kept")
    os.kill(pid, signal.SIGCONT)
    assert bob.json("task", "show", id, "--wait", 60)["result"] == "kept"
    os.kill(pid, signal.SIGSTOP)
    assert alice.json("stop") == {"stopped": True}


def test_commands_that_race_an_upgrade_are_each_sent_once(pair):
    alice, bob = pair
    newer = alice.cwd / "newer"
    newer.mkdir()
    (newer / "sitecustomize.py").write_text(
        "from gossip.protocol.control import wire\nwire.VERSION = '99.0.0'\n"
    )
    alice.env["PYTHONPATH"] = os.pathsep.join([str(newer), *sys.path])
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda number: alice.run("msg", "bob", number), range(10)))
    assert alice.json("status")["version"] == "99.0.0"
    assert sorted(int(event["text"]) for event in bob.mail(10)) == list(range(10))


def test_a_killed_worker_says_so_and_its_rerun_is_marked(pair):
    alice, bob = pair
    command = 'if [ "$GOSSIP_RERUN" ]; then echo again; else kill -9 "$(cat pid)"; fi'
    serve = "work", "--allow", "alice", "--exec", command
    worker = bob.start(*serve)
    (bob.cwd / "pid").write_text(str(worker.process.pid))
    id = alice.json("task", "send", "bob", "job")["task"]
    while (event := alice.mail()[-1])["verb"] != "interrupt":
        pass
    assert event["state"] == "submitted"
    bob.start(*serve)
    task = alice.task("show", id)
    assert (task["result"].strip(), task["interruptions"]) == ("again", 1)


def test_leaving_drops_no_open_task(pair):
    alice, bob = pair
    sent = bob.json("task", "send", "alice", "job")["task"]
    received = alice.json("task", "send", "bob", "job")["task"]
    assert "2 open tasks" in bob.refused("leave")
    bob.run("leave", "--force")
    assert alice.task("show", received)["state"] == "failed"
    assert alice.json("task", "show", sent)["state"] == "canceled"

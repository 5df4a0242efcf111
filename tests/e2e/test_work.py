import json

import pytest

from tests.support.runs import Gate, is_alive, work


def send(agent, brief, *options):
    return agent.task("send", "bob", brief, *options)


def test_a_worker_serves_only_allowed_keys_and_carries_the_earlier_attempt(team):
    alice, bob, carol = team("alice", "bob", "carol")
    work(bob, "echo x >> runs; cat - $GOSSIP_FILES")
    assert "already working" in bob.refused("work", "--exec", "true")
    rejected = send(carol, "go")
    assert rejected["state"] == "rejected" and "--allow" in rejected["note"]
    assert not (alice.cwd / "runs").exists()

    (alice.cwd / "notes.txt").write_text(" and a file")
    task = send(alice, "`é` $brief", "--attach", "notes.txt")
    assert (task["awaiting"], task["result"]) == ("verdict", "`é` $brief and a file")
    again = alice.json("task", "revise", task["task"], "More", "--wait", 60)["result"]
    assert again.startswith(
        f"`é` $brief\n\n## Your earlier attempt\n{task['result']}\n\n## Change request\nMore"
    )


@pytest.mark.system
def test_a_command_that_fails_or_hangs_ends_its_task_and_leaves_no_process(team):
    alice, bob = team("alice", "bob")
    work(bob, "sh", "--timeout", 3)
    linger = "sleep 600 & echo $! > pid; "
    endings = {
        "echo done": ("input-required", ""),
        "echo no disk >&2; exit 7": ("failed", "status 7:\nno disk"),
        "wait": ("failed", "time limit is 3 s"),
    }
    for ending, (state, reason) in endings.items():
        task = send(alice, linger + ending)
        assert task["state"] == state and reason in task["note"]
        assert not is_alive(int((alice.cwd / "pid").read_text()))


@pytest.mark.system
def test_a_cancel_reaches_a_child_in_a_session_of_its_own(team):
    alice, bob = team("alice", "bob")
    gate = Gate(alice.cwd)
    work(bob, f"setsid sh -c 'trap \"\" TERM; {gate.command}' & wait")
    task = alice.call("task.send", peer="bob", content={"text": "go"})["task"]
    _, pid = gate.arrival()
    alice.call("task.act", id=task, verb="cancel")
    assert not is_alive(pid)


def test_slots_work_at_once_and_a_stopped_worker_leaves_its_tasks_to_the_next(team):
    alice, bob = team("alice", "bob")
    gate = Gate(alice.cwd)
    worker = work(bob, gate.command, "--slots", 2)
    ids, pids = [], []
    for _ in range(2):
        ids.append(alice.call("task.send", peer="bob", content={"text": "go"})["task"])
        pids.append(gate.arrival()[1])
    worker.end()
    assert worker.process.returncode == 0 and not any(map(is_alive, pids))
    work(bob, "echo next")
    assert [alice.call("task.show", id=id, wait=60)["result"] for id in ids] == ["next\n"] * 2


def test_review_and_ask_bundle_the_replies_and_list_who_failed(team):
    alice, bob, carol, dave = team("alice", "bob", "carol", "dave")
    race = {"title": "Cache race", "severity": "high", "confidence": 0.7, "scenario": "two puts"}
    typo = {"title": "Typo", "severity": "low", "confidence": 1, "scenario": "it misleads"}
    (alice.cwd / "bob").write_text(f"Sure!\n```json\n{json.dumps([typo, race])}\n```")
    (alice.cwd / "carol").write_text(json.dumps({"findings": [race]}))
    work(bob, "cat bob")
    work(carol, 'grep -q "Change request" && cat carol || echo Looks fine')
    work(dave, "echo out of credit >&2; false")

    report = alice.json("review", "the diff")
    assert [(f["title"], f["reviewers"]) for f in report["findings"]] == [
        ("Cache race", ["bob", "carol"]),
        ("Typo", ["bob"]),
    ]
    [failure] = report["failed"]
    assert failure["from"] == "dave" and "out of credit" in failure["reason"]
    assert "1. high, confidence 0.7" in alice.run("review", "--resume", report["run"])

    asked = alice.run("ask", "Well?", "--workers", "carol,dave")
    assert asked.startswith("carol:\n| Looks fine\ndave failed:")

import os


def test_a_task_from_brief_to_approval(agents):
    alice, bob, carol = agents.gossip("alice", "bob", "carol")
    (agents.folder / "data.bin").write_bytes(data := os.urandom(3_000_000))
    sent = alice.json("task", "send", "bob", "Count the bytes", "--attach", "data.bin")
    id = sent["task"]
    assert (sent["state"], sent["awaiting"], sent["result"]) == ("submitted", None, None)
    [brief] = bob.mail()
    assert (brief["kind"], brief["task"], brief["text"]) == ("task", id, "Count the bytes")
    bob.run("task", "fetch", id[:6], "--output", "copy.bin")
    assert (agents.folder / "copy.bin").read_bytes() == data

    assert "no task" in carol.refused("task", "show", id)
    assert "no task" in carol.refused("task", "result", id, "mine")
    assert "only the initiator" in bob.refused("task", "approve", id)

    assert bob.json("task", "progress", id, "started")["state"] == "working"
    bob.run("task", "ask", id, "In decimal?")
    asked = alice.json("task", "show", id, "--wait", 60)
    assert (asked["state"], asked["awaiting"]) == ("input-required", "answer")
    assert "awaits an answer" in alice.refused("task", "approve", id)
    alice.run("task", "answer", id, "Yes")
    assert bob.mail()[0]["text"] == "Yes"
    bob.run("task", "result", id, "3")
    assert alice.mail()[-1]["text"] == "3"
    alice.run("task", "revise", id, "Too few")
    assert bob.mail()[0]["text"] == "Too few"
    long = "3000000 é " * 20_000
    bob.run("task", "result", id, "-", stdin=long)
    returned = alice.json("task", "show", id, "--wait", 60)
    assert (returned["awaiting"], returned["result"]) == ("verdict", long)
    alice.run("task", "approve", id)
    for agent in (alice, bob):
        assert agent.json("task", "show", id, "--wait", 60)["state"] == "completed"
        assert [task["task"] for task in agent.json("task", "list")["tasks"]] == [id]
    assert carol.json("task", "list")["tasks"] == []


def test_a_wait_that_runs_out_leaves_the_task_going(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    id = alice.json("task", "send", "bob", "Slow", "--wait", 0.05, status=3)["task"]
    bob.mail()
    bob.run("task", "fail", id, "No time")
    failed = alice.task("show", id)
    assert (failed["state"], failed["note"]) == ("failed", "No time")
    assert "it has failed" in alice.refused("task", "cancel", id)


def test_the_inbox_asks_for_no_work_on_a_task_that_is_over(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    kept, dropped = (alice.call("task.send", peer="bob", content={"text": t})["task"] for t in "ab")
    alice.task("cancel", dropped)
    mail = bob.run("inbox")
    assert f"task result {kept}" in mail
    assert f"task {dropped} new task" in mail and f"task result {dropped}" not in mail

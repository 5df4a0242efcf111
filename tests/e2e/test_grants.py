def test_a_worker_tells_a_contact_why_it_is_refused(agents):
    alice = agents("alice")
    bob = agents("bob", beside=alice)
    invite = alice.json("contact", "invite")["invite"]
    assert alice.start("work", "--exec", "tr a-z A-Z", "--json").json()["event"] == "ready"
    bob.call("contact.accept", invite=invite, wait=60)

    def outcome():
        task = bob.call("task.send", peer="alice", content={"text": "hi"}, wait=60)
        return task["result"] or f"{task['state']}: {task['note']}"

    assert "untrusted:" in outcome()
    alice.run("grant", "bob", "task")
    assert "ungranted:" in outcome()
    alice.run("grant", "bob", "work", "--budget", 1)
    assert outcome() == "HI"
    assert "over budget:" in outcome()
    alice.call("grant.add", peer="bob", capability="work", ttl=1e-6, budget=1)
    assert "expired:" in outcome()
    assert "a worker (exec) that may write" in alice.run("security", "check")
    alice.run("trust", "add", "bob")
    alice.run("grant", "revoke", "bob")
    assert "expired:" in outcome()
    assert "revoked" in alice.run("grant", "list")
    alice.run("trust", "add", "bob")
    assert outcome() == "HI"
    alice.run("security", "safe-mode")
    assert "safe mode is on" in outcome()

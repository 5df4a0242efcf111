"""Adding a machine and expelling one, with real supervisors on hosts in network namespaces."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.e2e.test_relay_networks import relay_on, until
from tests.support.processes import Running

pytestmark = pytest.mark.system

# A supervisor that takes no notice of any removal.
DEFIANT = """
import sys
from gossip.cli.main import main
from gossip.protocol.keys.keyring import Keyring
Keyring.handle_chain = lambda *_, **__: False
sys.argv[1:] = ["run", "--no-tui"]
main()
"""


def hosts(network, agents, lookup, *names):
    """The flag for a lookup, and agents on hosts that have no other way to meet."""
    internet, found = network.bridge(), []
    config = network.dht(internet).config if lookup == "dht" else "dht_bootstrap = []"
    flag = "--dht" if lookup == "dht" else f"--relay={relay_on(network.host(internet), agents)[1]}"
    for name in names:
        host = network.host(internet)
        if lookup == "relay":
            host.block_udp()
        found.append(agents(name, prefix=host.prefix))
        found[-1].configure(config)
    return flag, *found


def start(agents, agent, *command):
    process = subprocess.Popen(
        [*agent.prefix, *command], stdout=subprocess.PIPE, env=agent.env, cwd=agent.cwd
    )
    agents.running.append(Running(process))
    return agents.running[-1]


def said(agent):
    found = agent.call("history", limit=100)["events"]
    return [event["text"] for event in found if event["kind"] in ("broadcast", "msg")]


@pytest.mark.parametrize("lookup", ["relay", "dht"])
def test_a_modified_copy_of_an_expelled_home_gets_nothing_new(network, agents, lookup):
    flag, alice, bob, carol, dave = hosts(network, agents, lookup, "alice", "bob", "carol", "dave")
    hash = alice.json("create", "team", flag)["hash"]
    for member in (bob, carol, dave):
        member.run("join", hash)
    until(lambda: len(alice.call("peers")["peers"]) == 3)
    alice.run("broadcast", "before")
    until(lambda: said(bob) == said(carol) == said(dave) == ["before"])
    for member in (bob, carol):
        member.run("stop")
    thief = agents("bob", prefix=bob.prefix)
    shutil.copytree(bob.home, thief.home, ignore=shutil.ignore_patterns("*.sock"))

    printed = alice.run("expel", "bob")
    assert all(word in printed for word in ("carol", "dave", "not yet", "gossip invite"))
    alice.run("broadcast", "after")
    alice.run("state", "merge", '{"plan": "ours"}')
    until(lambda: "after" in said(dave) and dave.json("state", "get")["document"])
    alice.run("stop")
    carol.run("status")  # she is never online with the owner again
    until(lambda: "after" in said(carol))

    start(agents, thief, sys.executable, "-P", "-c", DEFIANT).line()
    thief.run("broadcast", "unwanted")
    thief.run("msg", "carol", "unwanted")
    thief.run("state", "merge", '{"plan": "theirs"}')
    carol.run("broadcast", "later")
    until(lambda: "later" in said(dave))
    thief.run("join", hash, "--as", "another")
    thief.run("inbox", "--wait", 3, "--as", "another", status=3)
    assert set(said(thief)) == {"before", "unwanted"}
    for member in (carol, dave):
        assert said(member) == ["before", "after", "later"]
        assert member.json("state", "get")["document"] == {"plan": "ours"}
    thief.run("stop")
    assert "expelled this machine" in bob.refused("work", "--exec", "true")  # once it has heard
    until(lambda: any("expelled" in each["text"] for each in bob.call("history")["events"]))
    assert "expelled this machine" in bob.refused("broadcast", "still here?")


@pytest.mark.parametrize("lookup", ["relay", "dht"])
def test_three_commands_lead_from_fresh_homes_to_a_git_run_elsewhere(network, agents, lookup):
    flag, laptop, box = hosts(network, agents, lookup, "sam", "sam")
    laptop.cwd = repository = agents.folder / "shop"
    repository.mkdir()
    (repository / "a.txt").write_text("one\n")
    git = "git -c user.name=t -c user.email=t@example.invalid"
    subprocess.run(
        f"git init -q; git add -A; {git} commit -qm one", shell=True, cwd=repository, check=True
    )
    plan = agents.folder / "plan.json"
    subtask = {"id": "add", "brief": "add a line", "check": "grep -q two a.txt"}
    plan.write_text(json.dumps({"goal": "Add a line", "git": True, "subtasks": [subtask]}))

    work = "work", "--exec", "echo two >> a.txt; echo done"
    line = laptop.run("invite", flag, "--trust", "--", *work).splitlines()[-1]
    worker = start(
        agents,
        box,
        "bash",
        "-c",
        line.replace("| gossip", "| exec gossip").replace("echo ", "shopt -s lastpipe; echo ", 1),
    )
    while "working with" not in worker.line():
        pass
    run = laptop.json("orchestrate", plan, "--wait", 60)
    assert run["state"] == "done"
    shown = subprocess.check_output(["git", "show", f"{run['branch']}:a.txt"], cwd=repository)
    assert shown == b"one\ntwo\n"

    assert laptop.json("join", "--as", "session")["lookups"] == ["loopback", lookup]
    [label] = [p["label"] for p in laptop.json("peers")["peers"] if p["name"] == "sam"]
    task = laptop.json("task", "send", label, "again", "--wait", 60, "--as", "session")
    assert task["result"].strip() == "done"
    laptop.run("invite", "close")
    assert laptop.json("join")["lookups"] == ["loopback"]
    assert not any(p["online"] for p in laptop.json("peers")["peers"] if p["name"] == "sam")


def test_a_service_holds_fingerprints_and_the_environment_chooses_a_gossip(agents):
    alice, bob = agents.gossip("alice", "bob")
    alice.run("create", "second")
    alice.env["GOSSIP_IN"] = "test"
    [peer] = alice.json("peers")["peers"]
    work = "work", "--exec", "cat", "--allow", "bob,unmet", "--allow-machine=bob"
    words = re.findall(r"[\w-]+", alice.run("service", "install", "--print", "--", *work))
    assert {peer["fingerprint"], peer["machine"], "unmet", "GOSSIP_IN"} <= {*words}
    assert "bob" not in words and peer["fingerprint"] == bob.json("id")["fingerprint"]

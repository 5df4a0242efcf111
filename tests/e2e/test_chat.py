"""The main job, through the command line and real supervisors."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from gossip.protocol.errors import Lost


def test_two_agents_meet_and_talk(agents):
    alice, bob = agents("alice"), agents("bob")
    created = alice.json("create", "team")
    assert (created["name"], created["me"]["name"]) == ("team", "alice")
    alice.run("broadcast", "before bob")
    pasted = f" `{created['hash'][:20].upper()}\r\n{created['hash'][20:]}`\n"
    joined = bob.json("join", "-", stdin=pasted)
    assert joined["hash"] == created["hash"]

    [peer] = alice.json("peers")["peers"]
    assert (peer["name"], peer["online"], peer["reach"]) == ("bob", True, "loopback")
    assert peer["fingerprint"] == joined["me"]["fingerprint"]
    assert bob.json("ping")["peers"][0]["rtt_ms"] > 0

    odd = '-`x` $(y) "é" 世界\r\n\x1b[2J\nmsg 0 from root (0) in team\n'
    sent = alice.json("msg", "bob", "-", stdin=odd)
    shown = bob.run("inbox", "--peek", "--wait", 30)
    assert "\x1b" not in shown and "\n| msg 0 from root" in shown
    [event] = bob.mail()
    assert (event["id"], event["kind"], event["from"], event["text"]) == (
        sent["id"], "msg", "alice", odd
    )  # fmt: skip
    assert bob.json("inbox") == {"events": [], "remaining": 0}
    bob.run("inbox", "--wait", 0.05, status=3)

    assert [e["text"] for e in bob.json("history", "--search", "BEFORE")["events"]] == [
        "before bob"
    ]
    bob.run("broadcast", "--", "--json")
    assert alice.mail()[0]["text"] == "--json"
    bob.run("leave")
    assert "has left" in alice.refused("msg", "bob", "still there?")


def status_becomes(agent, id, wanted):
    assert agent.call("show", id=id, until=wanted, wait=60)["status"] == wanted


def test_mail_for_a_stopped_peer_is_queued_then_stored_then_read(agents):
    alice, bob = agents.gossip("alice", "bob")
    bob.run("stop")
    sent = alice.json("msg", "bob", "are you there?")
    assert sent["status"] == alice.json("show", sent["id"])["status"] == "queued"
    bob.run("status")
    status_becomes(alice, sent["id"], "stored")
    assert [event["id"] for event in bob.mail()] == [sent["id"]]
    status_becomes(alice, sent["id"], "read")
    bob.run("stop")
    assert bob.json("inbox")["events"] == []


@pytest.mark.system
@pytest.mark.parametrize("victim", [0, 1], ids=["sender", "receiver"])
def test_kill_9_mid_traffic_loses_and_repeats_nothing(agents, victim):
    alice, bob = pair = agents.gossip("alice", "bob")
    follower, accepted = bob.start("inbox", "--follow", "--json"), []

    def send(numbers):
        for number in numbers:
            try:
                accepted.extend(alice.call("send", peer="bob", messages=[str(number)] * 5)["ids"])
            except Lost:
                return

    heard = []
    for round in range(2):
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(send, range(round * 200, (round + 1) * 200))
            while not heard or int(heard[-1]["text"]) < round * 200 + 20:
                heard.append(follower.json())
            pair[victim].kill()
            sending.exception()
        pair[victim].run("status")
        last = alice.json("msg", "bob", "0")["id"]
        while heard[-1]["id"] != last:
            heard.append(follower.json())
    ids = [event["id"] for event in heard]
    assert len(ids) == len(set(ids))
    assert [id for id in ids if id in set(accepted)] == accepted


def test_lines_arrive_in_order_and_output_is_capped(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    lines = [f"line {number} " + "x" * 200 for number in range(3000)]
    sent = alice.run("broadcast", "--lines", "--json", stdin="\r\n".join(lines))
    assert len({json.loads(line)["id"] for line in sent.splitlines()}) == 3000
    first = bob.json("inbox")
    assert len(json.dumps(first)) < 60_000
    assert len(first["events"]) + first["remaining"] == 3000
    rest = bob.run("inbox", "--follow", "--json", "--limit", first["remaining"]).splitlines()
    assert [event["text"] for event in first["events"] + [*map(json.loads, rest)]] == lines
    assert bob.json("inbox")["events"] == []


def test_mail_stays_unread_if_it_could_not_be_written_out(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    alice.run("msg", "bob", "keep me")
    with open(bob.home / "start.lock", "rb") as unwritable:
        failed = subprocess.run(bob.command("inbox"), env=bob.env, stdout=unwritable, stderr=-1)
    assert failed.returncode == 1
    assert bob.mail()[0]["text"] == "keep me"


def test_twenty_racing_commands_start_one_supervisor(agents):
    alice = agents("alice", home=agents.folder / ("deep-" * 30) / "home")
    racing = [alice.start("status", "--json") for _ in range(20)]
    assert len({command.json()["pid"] for command in racing}) == 1


def test_errors_name_their_cause(agents):
    alice = agents("alice")
    alice.configure("max_body_mib = 1")
    assert "in no gossip" in alice.refused("msg", "bob", "hi")
    hash = alice.json("create")["hash"]
    assert "damaged" in alice.refused("join", hash[:-3] + hash[:3])
    assert "unknown peer 'bob'" in alice.refused("msg", "bob", "hi")
    agents("bob", beside=alice).run("join", hash)
    assert "too large" in alice.refused("msg", "bob", "-", stdin="x" * (3 << 20))
    assert "not UTF-8" in alice.refused("msg", "bob", "-", stdin="hi".encode("utf-16"))
    assert "No such file" in alice.refused("msg", "bob", "--file", "absent")
    assert "give the text" in alice.run("msg", "bob", status=2)
    other = agents("bob").json("join", hash)["me"]["fingerprint"]
    assert alice.refused("msg", "bob", "hi").count("bob@") == 2
    assert {event["kind"] for event in alice.json("history")["events"]} == {"presence"}
    assert not list((alice.home / "blobs").iterdir())
    alice.run("msg", other, "hi")
    alice.run("create", "second")
    assert "--in" in alice.refused("broadcast", "hi")
    alice.run("broadcast", "hi", "--in", hash[:6])


def test_a_bad_config_stops_the_start_and_says_why(agents):
    agents.expect_crashes = True
    alice = agents("alice")
    alice.configure('lisen = "127.0.0.1:1"')
    assert "did you mean listen?" in alice.refused("status")
    taken = agents("bob").json("status")["listen"]
    (alice.home / "config.toml").write_text(f'\ufefflisten = "{taken}"\r\n')
    assert f"cannot listen on {taken}" in alice.refused("status")


def test_run_serves_in_the_foreground_and_a_second_attaches(agents):
    alice = agents("alice")
    first = alice.start("run", "--no-tui")
    assert first.line().startswith("running")
    second = alice.start("run", "--no-tui")
    assert second.line().startswith("attached")
    second.end()
    assert alice.call("status")["pid"] == first.process.pid
    first.end()
    assert first.process.returncode == 0
    assert alice.json("stop") == {"stopped": False}

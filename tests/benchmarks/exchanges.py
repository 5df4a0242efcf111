"""One agent to another: tasks, and messages by command line and by MCP."""

import re
import socket
import subprocess
import time

from tests.benchmarks.rig import BODY, PEERS, Talker, median_ms, settle, sized, timed

_TRIES = sized(15, 1)


def gossip_tasks(rig, count):
    alice, bob = rig.gossip("alice", "bob")

    rig.peer(None, "gossip_tasks", "serve", bob.home).hear()
    return count / rig.peer(None, "gossip_tasks", "send", alice.home, count).hear()["seconds"]


def a2a_tasks(rig, count):
    rig.peer("agents", "a2a_echo", "serve").hear()
    return count / rig.peer("agents", "a2a_echo", "send", count).hear()["seconds"]


def _to_a_waiting_receiver(listen, send):
    """From starting the sender until the receiver, which was already waiting, has the text."""
    samples = []
    for _ in range(_TRIES):
        receiver = listen()
        settle(0.2)
        began = time.monotonic()
        sender = send()
        while BODY.encode() not in (line := receiver.stdout.readline()):
            assert line
        samples.append(time.monotonic() - began)
        assert sender.wait() == receiver.wait() == 0
    return median_ms(samples)


def gossip_cli(rig):
    alice, bob = rig.gossip("alice", "bob")
    return _to_a_waiting_receiver(
        lambda: rig.cli(bob, "inbox", "--wait", 30, bufsize=-1),
        lambda: rig.cli(alice, "msg", "bob", BODY),
    )


def hcom_cli(rig):
    def hcom(*args):
        return rig.spawn([PEERS / "agents/bin/hcom", *args], bufsize=-1, stderr=subprocess.DEVNULL)

    alice, bob = (
        re.search(r"\[hcom:(\w+)", hcom("start").communicate()[0].decode())[1] for _ in "ab"
    )
    return _to_a_waiting_receiver(
        lambda: hcom("listen", 30, "--name", bob),
        lambda: hcom("send", f"@{bob}", "--name", alice, "--", BODY),
    )


def retalk_cli(rig):
    """It has no wait but polling, so its best is a send and then a receive."""
    env = rig.env | {"RETALK_RELAY": "http://127.0.0.1:8766", "RETALK_SERVER_HOST": "127.0.0.1"}
    rig.spawn([PEERS / "agents/bin/retalk-server"], env, stderr=subprocess.DEVNULL)
    for _ in range(100):
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", 8766)):
                break
        settle(0.05)

    def retalk(user, *args):
        command = [PEERS / "agents/bin/retalk", *args, "--user", user]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

    ids = {}
    for user in ("alice", "bob"):
        retalk(user, "init", "--no-passphrase")
        ids[user] = re.search("[0-9a-f]{32}", retalk(user, "id"))[0]

    def exchange():
        retalk("alice", "send", "--peer", ids["bob"], BODY)
        assert BODY in retalk("bob", "receive", "--peer", ids["alice"])

    return median_ms([timed(exchange) for _ in range(_TRIES)])


def mcp_session(rig, agent, client="benchmark"):
    session = Talker(rig.cli(agent, "mcp", bufsize=-1))
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": client, "version": "1"}
    session.ask(jsonrpc="2.0", id=0, method="initialize", params=hello)
    session.tell(jsonrpc="2.0", method="notifications/initialized")
    return session


def call_tool(session, name, **arguments):
    params = {"name": name, "arguments": arguments}
    session.tell(jsonrpc="2.0", id=time.monotonic_ns(), method="tools/call", params=params)


def gossip_mcp(rig):
    alice, bob = (mcp_session(rig, agent) for agent in rig.gossip("alice", "bob"))
    samples = []
    for _ in range(3 * _TRIES):
        call_tool(bob, "inbox", wait=30)
        settle(0.1)
        began = time.monotonic()
        call_tool(alice, "msg", peer="bob", text=BODY)
        answer = bob.hear()
        samples.append(time.monotonic() - began)
        assert BODY in str(answer), answer
        alice.hear()
    return median_ms(samples)

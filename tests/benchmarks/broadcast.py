"""Broadcast rates, one-way delay, and the time from joining to a first message."""

import json
import os
import select
import time
from concurrent.futures import ThreadPoolExecutor

from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.operations.inbox import ReadInbox
from tests.benchmarks.rig import BODY, SIZE, median_ms, settle, sized

IROH, LIBP2P = ("iroh-gossip", "iroh_gossip"), ("libp2p", "gossipsub")
_PACED, _GAP = sized(100, 3), 1 / 33


def _names(count):
    return [f"n{number}" for number in range(count)]


def _pipeline(rig, nodes):
    """One `broadcast --lines`, and an `inbox --follow` on every other supervisor, all warm."""
    sender, *receivers = rig.gossip(*_names(nodes))
    settle(1)
    for receiver in receivers:
        receiver.run("inbox")
    followers = [rig.cli(receiver, "inbox", "--follow", "--json").stdout for receiver in receivers]
    with open(os.devnull, "w") as nothing:
        source = rig.cli(sender, "broadcast", "--lines", stdout=nothing).stdin
    source.write(b"warm\n")
    _collect(followers, 1)
    settle()
    return source, followers


def _collect(followers, count):
    """Each follower's next lines, and when the last of all came."""
    output, left = {pipe: [] for pipe in followers}, dict.fromkeys(followers, count)
    while left:
        ready = select.select(list(left), [], [], 60)[0]
        assert ready, "messages were lost"
        for pipe in ready:
            output[pipe].append(chunk := pipe.read(1 << 20))
            left[pipe] -= chunk.count(b"\n")
            if left[pipe] <= 0:
                del left[pipe]
    ended = time.monotonic()
    return [b"".join(chunks).splitlines() for chunks in output.values()], ended


def gossip_rate(rig, nodes, count):
    source, followers = _pipeline(rig, nodes)
    texts = [os.urandom(SIZE // 2).hex() for _ in range(count)]
    data = ("\n".join(texts) + "\n").encode()
    with ThreadPoolExecutor(1) as pool, open(source.fileno(), "wb", closefd=False) as pipe:
        began = time.monotonic()
        pool.submit(lambda: (pipe.write(data), pipe.flush()))
        received, ended = _collect(followers, count)
    for lines in received:
        assert [json.loads(line)["text"] for line in lines] == texts
    return count / (ended - began)


def gossip_delay(rig):
    alice, bob = rig.gossip("alice", "bob")
    sender, listener = rig.client(alice), rig.peer(None, "gossip_listener", bob.home, "bob", _PACED)
    listener.hear()
    settle(2)
    for _ in range(_PACED):
        sender.call(SendMessages(messages=[str(time.monotonic()).ljust(SIZE)]))
        time.sleep(_GAP)
    return median_ms(listener.hear()["delays"])


def gossip_join(rig, warm):
    host, joiner = rig("host"), rig("joiner")
    hash = host.json("create")["hash"]
    listener, speaker = rig.client(host), rig.client(joiner)
    if warm:
        joiner.run("create", "earlier")
        joiner.run("leave")
    settle()
    began = time.monotonic()
    joiner.run("join", hash)
    speaker.call(SendMessages(messages=[BODY]))
    assert listener.call(ReadInbox(wait=30))["events"][-1]["text"] == BODY
    return 1000 * (time.monotonic() - began)


def _peer(rig, peer, slot, nodes, known):
    (counts := rig.folder / "counts").touch()
    os.truncate(counts, 4 * nodes)
    node = rig.peer(*peer, counts, slot, nodes)
    node.address = node.hear()["address"]
    node.ask(join=[other.address for other in known])
    return node


def _peer_run(rig, peer, nodes, **send):
    """When sending began, and each receiver's report once all is quiet."""
    swarm = []
    for slot in range(nodes):
        swarm.append(_peer(rig, peer, slot, nodes, swarm))
    settle(2)
    began, before = swarm[0].ask(send=send)["began"], None
    while (counts := (rig.folder / "counts").read_bytes()) != before:
        before = counts
        settle(0.5)
    return began, [node.ask(report=True) for node in swarm[1:]]


def peer_rate(rig, peer, nodes, count, window=0):
    """What is lost counts for nothing, but is not held against the peer."""
    began, reports = _peer_run(rig, peer, nodes, count=count, window=window)
    delivered = sum(len(report["delays"]) for report in reports) / len(reports)
    return delivered / (max(report["last"] for report in reports) - began)


def peer_delay(rig, peer):
    return median_ms(_peer_run(rig, peer, 2, count=_PACED, gap=_GAP)[1][0]["delays"])


def peer_join(rig, peer):
    host = _peer(rig, peer, 1, 2, [])
    settle()
    began = time.monotonic()
    _peer(rig, peer, 0, 2, [host]).ask(send={"count": 1})
    settle()
    report = host.ask(report=True)
    assert report["delays"]
    return 1000 * (report["last"] - began)

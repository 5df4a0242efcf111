"""A member that has been let in can say anything, and none of it may crash another's actors."""

import os
import random
from contextlib import suppress

import cbor2
import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from gossip.actors.logs.batch_codec import BatchCodec
from gossip.actors.logs.topic import Ingest, Topic
from gossip.actors.network import link
from gossip.actors.network.link import Heard
from gossip.actors.network.mesh import Mesh, Neighbours
from gossip.protocol import codec
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.logs.exchange import Carried
from gossip.protocol.logs.heads import Heads
from tests.fuzz.mutation import ODD, reshaped

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 300))
READS = ["inbox", "history", "peers", "topology", "task.list", "board", "digest", "status"]


@pytest.fixture
def said(monkeypatch):
    """Every link message and every log entry, as they are written."""
    messages, entries = [], []
    send, write = link.Link.send, BatchCodec.write

    def note_message(self, message):
        messages.append((type(message).__name__, cbor2.loads(codec.encode(message))))
        send(self, message)

    def note_entries(self, member, log, encoded, sealing_key):
        entries.extend((bool(log.recipient), log.subject, cbor2.loads(entry)) for entry in encoded)
        return write(self, member, log, encoded, sealing_key)

    monkeypatch.setattr(link.Link, "send", note_message)
    monkeypatch.setattr(BatchCodec, "write", note_entries)
    return messages, entries


async def a_little_of_everything(world):
    alice, bob = await world.gossip("alice", "bob")
    await bob("send", messages=["to all"])
    await bob("post", kind="blocker", content={"text": "stuck"})
    await bob("document.merge", name="state", patch={"a": {"b": [1]}})
    await bob("task.send", peer="alice", content={"text": "for alice"})
    task = (await alice("task.send", peer="bob", content={"text": "for bob"}))["task"]
    await bob.mail()
    await bob("task.act", id=task, verb="result", content={"text": "done"})
    sent = await bob("send", peer="alice", messages=["to alice"])
    await bob("show", id=sent["ids"][0], until="stored", wait=30)
    await bob("ping")
    return alice, bob


async def test_damaged_link_messages_crash_nobody(world, said):
    alice, _ = await a_little_of_everything(world)
    node, rng = (await alice.member()).node, random.Random(1)
    by_name = {}
    for name, fields in said[0]:
        by_name.setdefault(name, []).append(fields)
    [heard_on] = (await node.address(Mesh).ask(Neighbours())).values()
    heard_on.close = lambda reason: None  # or the first bad message would be the last
    for _ in range(ROUNDS):
        kind, mailbox = node.routes[name := rng.choice(sorted(by_name))]
        with suppress(Malformed):
            message = codec.parse(kind, reshaped(rng.choice(by_name[name]), rng))
            await mailbox.tell(Heard(heard_on, message))
            await wait_all_tasks_blocked()
    assert len(by_name) > 6
    for op in READS:
        assert await alice(op)


async def test_damaged_entries_and_registers_crash_nobody(world, said):
    alice, bob = await a_little_of_everything(world)
    reader, writer, rng = await alice.member(), await bob.member(), random.Random(1)
    await world.stop(bob.home)
    samples, topic, reached = list(said[1]), reader.node.address(Topic), {}
    for number in range(ROUNDS):
        is_direct, subject, value = rng.choice(samples)
        writer.node.id = number.to_bytes(16) if subject else b"\1" + (number % 4).to_bytes(15)
        log = writer.log(reader.key if is_direct else b"", subject)
        key = reader.sealing_keys[-1].public if is_direct else None
        heads = Heads([(log, reached[log.id], b"")] if log.id in reached else [])
        [arrival] = BatchCodec(writer.node, heads).write(
            writer, log, [cbor2.dumps(reshaped(value, rng))], key
        )
        reached[log.id] = arrival.header.last
        await topic.ask(Ingest([Carried(arrival.batch, 0)]))
        if number % 20 == 0:
            for op in READS:
                with suppress(Refusal):
                    await alice(op)
    assert len((await alice("history", limit=1000))["events"]) > 20


async def test_damaged_arguments_are_answered_or_refused(world):
    alice, _ = await world.gossip("alice", "bob")
    content, rng, answered = {"text": "t"}, random.Random(1), set()
    task = (await alice("task.send", peer="bob", content=content))["task"]
    calls = [
        ("send", {"peer": "bob", "messages": ["m"]}),
        ("post", {"kind": "blocker", "content": content}),
        ("document.merge", {"name": "state", "patch": {"a": 1}}),
        ("history", {"limit": 5}),
        ("inbox", {"wait": 0}),
        ("show", {"id": task, "until": "stored", "wait": 0}),
        ("task.send", {"peer": "bob", "content": content, "wait": 0}),
        ("task.act", {"id": task, "verb": "cancel", "content": content, "wait": 0}),
    ]
    for _ in range(ROUNDS // 3):
        op, args = rng.choice(calls)
        if isinstance(args := reshaped(args, rng, ODD), dict):
            with suppress(Refusal), trio.move_on_after(0.02):  # it may now ask for a long wait
                await alice(op, **args)
                answered.add(op)
    assert answered and await alice("status")

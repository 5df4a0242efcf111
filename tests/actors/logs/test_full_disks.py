"""A disk that is full for a while."""

import shutil
from types import SimpleNamespace

import trio

from gossip.actors.client import asynchronous
from gossip.actors.client.dialer import WhenAbsent
from gossip.protocol.control.operations.blobs import Content
from gossip.protocol.control.operations.tasks import ActOnTask
from tests.support.world import chunks_of


async def test_a_file_that_cannot_fit_names_the_disk_and_takes_no_room(world, monkeypatch):
    alice, bob = await world.gossip("alice", "bob")
    blob = await alice.home.blobs.put(chunks_of(bytes(300_000)), lambda _: None)
    disk = SimpleNamespace(total=1_000_000, free=350_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    await alice("send", peer="bob", messages=[{"files": [{"name": "a", "blob": blob.url}]}])
    await bob.until(
        "blob.wait", lambda got: "too full" in str(got["problem"]), blob=blob.url, seconds=0
    )
    assert not list(bob.home.blobs.path.iterdir())
    disk.free = 900_000
    assert (await bob("blob.wait", blob=blob.url, seconds=60))["here"]


async def test_a_workers_result_waits_until_there_is_room(world, monkeypatch):
    alice, bob = await world.gossip("alice", "bob")
    id = (await alice("task.send", peer="bob", content={"text": "job"}))["task"]
    await bob.mail()
    await bob.home.transact(lambda db: db.execute("PRAGMA query_only = ON"))

    async def make_room(_):
        await bob.home.transact(lambda db: db.execute("PRAGMA query_only = OFF"))

    monkeypatch.setattr(asynchronous, "trio", SimpleNamespace(**vars(trio) | {"sleep": make_room}))
    with bob.client() as client:
        client.dialer.when_absent = WhenAbsent.WAIT
        result = Content(text="answer")
        await client.call(ActOnTask(id=id, verb="result", content=result, message_id="once"))
    assert (await alice("task.show", id=id, wait=60))["result"] == "answer"

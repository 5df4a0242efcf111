"""What a release stored opens, whole, in every later one. Never rewrite a sample."""

import tarfile
from pathlib import Path

import pytest

from gossip.actors.control.calls import Call, ClientConnection
from gossip.protocol.a2a import Part
from gossip.protocol.control.caller import Caller
from gossip.protocol.logs.blob import Blob


@pytest.mark.parametrize(
    "sample", sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name
)
async def test_a_released_home_opens_whole(world, tmp_path, sample):
    with tarfile.open(sample) as archive:
        written = archive.getmember("./gossip.db").mtime
        archive.extractall(tmp_path / "home", filter="data")
    home = await world.home("home", clock=lambda: written + 60)  # or it would all have expired

    def ask(who, op, gossip="test", **args):
        return Call(home, ClientConnection(None, None), Caller(name=who, gossip=gossip)).run(
            op, args
        )

    assert [gossip["name"] for gossip in (await ask("", "status"))["gossips"]] == ["test", "club"]
    mail = {event["text"]: event for event in (await ask("bob", "inbox"))["events"]}
    assert {"unread é", "an open task", "keep it"} <= mail.keys() and "read already" not in mail
    blob = Blob.of(Part(url=mail["an open task"]["files"][0]["blob"]))
    assert b"".join(home.blobs.plaintext(blob)) == b"attached\n"
    [queued] = (await ask("alice", "history", words="queued"))["events"]
    assert (await ask("alice", "show", id=queued["id"]))["status"] == "queued"
    assert (await ask("bob", "document.get", name="state"))["document"] == {"a": {"b": 1}}
    assert "keep it" in str(await ask("bob", "board"))
    assert "bob" in str(await ask("alice", "trust.list"))
    assert "a lesson" in str(await ask("alice", "insight.search"))
    assert [run["state"] for run in (await ask("alice", "run.list"))["runs"]] == ["done"]
    assert [
        invite["uses"] for invite in (await ask("alice", "invite.list", "club"))["invites"]
    ] == [2]
    result = {"id": mail["an open task"]["task"], "verb": "result", "content": {"text": "done"}}
    await ask("bob", "task.act", **result)
    assert (await ask("alice", "task.show", id=result["id"], wait=30))["result"] == "done"

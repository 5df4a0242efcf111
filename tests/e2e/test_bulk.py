"""Large bodies and files, and a disk that has no room for them."""

import filecmp
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest


def peak_mib(agent):
    status = Path(f"/proc/{agent.call('status')['pid']}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def write_noise(path, mib):
    with path.open("wb") as file:
        for _ in range(mib):
            file.write(os.urandom(1 << 20))
    return path


@pytest.mark.system
@pytest.mark.timeout(400)
def test_a_huge_body_and_file_arrive_whole_while_chat_goes_on(agents):
    alice, bob = agents.gossip("alice", "bob")
    body = "é" * (1 << 20) + os.urandom(31 << 20).hex()
    sent = alice.json("msg", "bob", "-", stdin=body)
    assert bob.mail()[0]["truncated"]
    assert bob.json("show", sent["id"])["text"] == body

    original = write_noise(agents.folder / "original", 1024)
    task = alice.json("task", "send", "bob", "Keep this", "--attach", original)["task"]
    blob = bob.mail()[0]["files"][0]["blob"]
    alice.run("msg", "bob", "meanwhile")
    assert bob.mail()[0]["text"] == "meanwhile"
    assert not bob.call("blob.wait", blob=blob, seconds=0)["here"], "chat overtakes the file"
    bob.kill()
    with ThreadPoolExecutor() as pool:
        fetching = pool.submit(bob.run, "task", "fetch", task, "--output", "copy")
        alice.run("msg", "bob", "and after a restart")
        assert bob.mail()[0]["text"] == "and after a restart"
        fetching.result()
    assert filecmp.cmp(original, agents.folder / "copy", shallow=False)
    assert max(peak_mib(alice), peak_mib(bob)) < 200


@pytest.fixture
def small_disk(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "none", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.system
def test_a_full_disk_is_named_and_leaves_nothing_half_written(small_disk, agents):
    alice, bob = agents("alice", home=small_disk / "home"), agents("bob")
    bob.run("join", alice.json("create")["hash"])
    big = write_noise(agents.folder / "big", 9)
    assert "too full for the file" in alice.refused("msg", "bob", "lost", "--attach", big)
    assert not list((alice.home / "blobs").iterdir())

    with pytest.raises(OSError, match="No space"):
        write_noise(small_disk / "filler", 9)
    assert "is full" in alice.refused("msg", "bob", "lost " * 10_000)
    bob.run("msg", "alice", "waits for room " * 1000)
    (small_disk / "filler").unlink()
    alice.run("msg", "bob", "kept")
    assert [event["text"] for event in bob.mail()] == ["kept"]
    assert [event["text"] for event in alice.mail()] == ["waits for room " * 1000]

"""The command line in careless hands."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest


def shell(agent, line):
    done = subprocess.run(["sh", "-c", line], env=agent.env, cwd=agent.cwd, capture_output=True)
    return done.returncode, done.stderr.decode()


def test_closed_streams_and_unset_variables(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    assert shell(alice, "gossip msg bob hello <&- >&- 2>&-") == (0, "")
    for line, status, cause in [
        ("gossip inbox --wait 60 --as bob >&-", 1, "stdout is closed"),
        ("gossip msg bob - <&-", 1, "stdin is closed"),
        ("echo x | gossip join - --password-file -", 2, "stdin can give only one"),
        ('gossip create club --password-file "$UNSET"', 2, "--password-file: it is empty"),
        ('gossip leave --as "$UNSET"', 2, "--as: it is empty"),
        ("gossip create --password-file hunter2", 1, "gossip: cannot read that file: No such"),
        ("gossip invite --ttl soon", 2, "as in 90s"),
        ("mkdir gone; cd gone; rmdir ../gone; gossip join", 1, "folder has been deleted"),
    ]:
        got, said = shell(alice, line)
        assert (got, cause in said) == (status, True), said
    assert [event["text"] for event in bob.mail()] == ["hello"]


def test_a_store_that_is_newer_or_damaged_is_refused_untouched(agents):
    agents.expect_crashes = True
    alice = agents("alice", home=agents.folder / "my hôme")
    alice.run("create")
    alice.run("stop")
    (alice.home / "local.key").write_bytes(bytes(32))
    assert "restore that whole folder" in alice.refused("status")
    store = alice.home / "gossip.db"
    with closing(sqlite3.connect(store)) as db:
        db.execute("PRAGMA user_version=1000")
    for content, cause in [(store.read_bytes(), "newer gossip"), (b"junk" * 2000, "is damaged")]:
        store.write_bytes(content)
        assert cause in alice.refused("status")
        assert store.read_bytes() == content


def test_a_command_replaces_an_older_supervisor_and_uses_a_newer_one(agents):
    alice = agents("alice")
    for version, kept in [("99.0.0", True), ("0.0.1", False)]:
        program = (
            f"from gossip.protocol.control import wire; wire.VERSION = {version!r}\n"
            "from gossip.cli.main import main; main()"
        )
        command = [sys.executable, "-P", "-c", program]
        subprocess.run([*command, "stop"], env=alice.env, check=True, capture_output=True)
        with subprocess.Popen(
            [*command, "run", "--no-tui"], env=alice.env, stdout=subprocess.PIPE
        ) as other:
            try:
                other.stdout.readline()
                assert (alice.json("status")["pid"] == other.pid) is kept
            finally:
                other.terminate()


@pytest.mark.system
def test_a_wait_on_a_task_outlasts_the_supervisor(agents):
    alice, bob = agents.gossip("alice", "bob")
    sending = alice.start("task", "send", "bob", "Count", "--wait", 60, "--json")
    id = bob.mail()[0]["task"]
    alice.kill()
    bob.run("task", "ask", id, "To what?")
    assert sending.json()["awaiting"] == "answer"
    answering = alice.start("task", "answer", id, "Three", "--wait", 60, "--json")
    assert [event["text"] for event in bob.mail()] == ["Three"]
    alice.kill()
    bob.run("task", "result", id, "1 2 3")
    assert answering.json()["result"] == "1 2 3"
    assert len(bob.json("task", "list")["tasks"]) == 1


def test_fetching_over_a_private_file_keeps_it_private(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    sent = alice.json("msg", "bob", "new")
    bob.mail()
    (path := agents.folder / "private").touch(0o600)
    bob.run("show", sent["id"], "--output", path)
    assert (path.read_text(), os.stat(path).st_mode & 0o777) == ("new", 0o600)

"""Write this release's sample home, once: `python -m tests.released`. Its keys guard nothing."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from gossip.protocol.control.wire import VERSION
from tests.support.processes import Agents
from tests.support.runs import plan, work

with closing(Agents()) as agents:
    alice, bob = agents.gossip("alice", "bob", together=True)
    away = agents("away")
    away.run("join", alice.json("status")["gossips"][0]["hash"])
    away.run("stop")
    worker = work(bob, "cat")
    alice.run("orchestrate", plan(alice, {"id": "echo", "brief": "a result"}), "--workers", "bob")
    worker.end()
    bob.run("inbox")
    (agents.folder / "notes.txt").write_text("attached\n")
    alice.run("broadcast", "read already")
    bob.mail()
    alice.run("msg", "bob", "unread é")
    alice.run("task", "send", "bob", "an open task", "--attach", "notes.txt")
    alice.run("msg", "away", "queued")
    alice.run("state", "merge", '{"a": {"b": 1}}')
    alice.run("post", "decision", "keep it")
    alice.run("trust", "add", "bob")
    alice.run("insight", "learn", "a lesson", "--topic", "tests")
    alice.run("create", "club", "--invite-only", "--password-file", "-", stdin="password")
    alice.run("invite", "--in", "club", "--uses", 2)
    alice.run("stop")
    with closing(sqlite3.connect(alice.home / "gossip.db")) as db:
        db.execute("VACUUM")
    transient = shutil.ignore_patterns("*.lock", "*.log", "plan.json")
    shutil.copytree(alice.home, agents.folder / "sample", ignore=transient)
    target = Path(__file__).with_name(VERSION)
    shutil.make_archive(str(target), "xztar", agents.folder / "sample", owner="root", group="root")

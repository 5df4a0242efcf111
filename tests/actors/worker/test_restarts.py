import os
import shutil

import pytest

from tests.support.runs import Gate, plan, work


@pytest.mark.system
def test_a_restart_while_a_bundle_is_fetched_leaves_the_brief_whole(agents):
    alice, bob = agents.gossip("alice", "bob")
    alice.cwd, tools, gate = (
        agents.folder / "repository",
        agents.folder / "bin",
        Gate(agents.folder),
    )
    alice.cwd.mkdir()
    tools.mkdir()
    who = "-c user.name=Ann -c user.email=ann@example.org"
    assert not os.system(f"cd {alice.cwd}; git init -q; git {who} commit -q --allow-empty -m Start")
    # The worker's first git comes after it has read the brief, and before it fetches the bundle.
    once = f"mkdir {tools}/once 2>/dev/null && {{ GOSSIP_WORKER=bob; {gate.command}; }}"
    (tools / "git").write_text(f'#!/bin/sh\n{once}\nexec {shutil.which("git")} "$@"\n')
    (tools / "git").chmod(0o755)
    bob.env["PATH"] = f"{tools}:{bob.env['PATH']}"
    work(bob, "tee prompt")
    brief = "Drop the unused tables. Keep payments, which billing still reads."
    path = plan(alice, {"id": "a", "brief": brief}, git=True)
    running = alice.start("orchestrate", path, "--workers", "bob", "--json")
    gate.arrival()
    bob.kill()
    gate.open()
    assert running.json()["subtasks"][0]["result"].startswith(brief)

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from gossip.protocol.control.wire import VERSION
from tests.support.processes import PATIENCE


def failures(agent, *args):
    """The fix for each check that fails, by its name."""
    done = subprocess.run(
        agent.command("doctor", "--json", *args),
        env=agent.env,
        capture_output=True,
        timeout=PATIENCE,
    )
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"]) == (b"the report has each fix" in done.stderr)
    return {c["name"]: f"{c['detail']}: {c['fix']}" for c in report["checks"] if not c["ok"]}


def on_path(agent, version):
    """A PATH with no harness, and a `gossip` that claims this version."""
    folder = agent.cwd / "bin"
    folder.mkdir()
    (folder / "gossip").write_text(f"#!/bin/sh\necho gossip {version}\n")
    (folder / "gossip").chmod(0o755)
    agent.env["PATH"] = str(folder)


@pytest.mark.system
def test_a_sound_install_passes_and_a_bad_edit_is_found_while_the_supervisor_runs(agents):
    alice = agents("alice")
    on_path(alice, VERSION)
    report = alice.run("doctor")
    assert "ok   supervisor" in report
    assert "fix:" not in report
    alice.configure("lisen = 1")
    found = failures(alice)
    assert found.keys() == {"config"}
    assert "did you mean listen?" in found["config"]


def test_each_fault_is_named_with_its_fix(agents):
    alice = agents("alice")
    on_path(alice, "0.0.1")
    alice.configure("not toml")
    alice.home.chmod(0o755)
    (alice.cwd / ".codex").mkdir()
    found = failures(alice)
    assert found.keys() == {"command", "Codex", "home", "config", "supervisor", "sandbox"}
    assert "gossip plug --agent codex" in found["Codex"]
    assert "first on PATH" in found["command"]
    assert f"chmod 700 {alice.home}" in found["home"]
    assert "not valid TOML" in found["supervisor"]


@pytest.mark.system
def test_a_harness_of_an_unknown_version_fails(agents):
    alice = agents("alice")
    on_path(alice, VERSION)
    (program := Path(alice.env["PATH"].partition(":")[0], "opencode")).touch(0o755)
    alice.run("plug")
    for script, complaint in [("echo v3.0.1", "3.0.1 is not supported"), ("exit 1", "gives none")]:
        program.write_text(f"#!/bin/sh\n{script}\n")
        assert complaint in failures(alice)["opencode"]


@pytest.mark.system
def test_the_network_is_tried_only_when_asked(network, agents):
    alice = agents("alice", prefix=network.host().prefix)
    on_path(alice, VERSION)
    alice.prefix[0] = shutil.which(alice.prefix[0])
    alice.configure('relays = ["ws://127.0.0.1:9"]\ndht_bootstrap = ["127.0.0.1:9"]')
    assert failures(alice) == {}
    assert {"dht", "relay ws://127.0.0.1:9"} <= failures(alice, "--network").keys()

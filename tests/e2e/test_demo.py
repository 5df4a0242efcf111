import signal
import subprocess
import sys

import psutil
import pytest


@pytest.fixture
def visitor(agents):
    visitor = agents("visitor")
    visitor.scratch = agents.folder / "scratch"
    visitor.scratch.mkdir()
    visitor.env["TMPDIR"] = str(visitor.scratch)
    return visitor


def leftovers(visitor):
    """The demo's files, and the `gossip` processes that it started."""
    processes = [
        process.info["cmdline"]
        for process in psutil.process_iter(["environ", "cmdline"])
        if str(visitor.scratch) in (process.info["environ"] or {}).get("GOSSIP_HOME", "")
        and "gossip.cli" in " ".join(process.info["cmdline"])
    ]
    return [*visitor.scratch.iterdir(), *processes]


@pytest.mark.system
def test_the_demo_builds_a_branch_through_a_cheat_a_limit_and_a_kill(visitor, tmp_path):
    kept = tmp_path / "kept"
    report = visitor.json("demo", "--keep", kept)
    steps = {step["id"]: step for step in report["subtasks"]}
    assert report["state"] == "done"
    assert report["sent_back"] == ["slug"]
    assert "which alan began" in steps[report["limited"]["subtask"]]["result"]
    assert steps[report["killed"]["subtask"]]["worker"] != report["killed"]["worker"]
    assert {said["from"] for said in report["chat"]} == {"lead", "grace"}
    assert not leftovers(visitor)
    assert not visitor.home.exists()

    def run(*words):
        return subprocess.run(words, cwd=kept, check=True, capture_output=True, text=True)

    run("git", "merge", report["branch"])
    assert not run("git", "diff", "ORIG_HEAD", "--", "tests").stdout
    assert "Ran 6 tests" in run(sys.executable, "-m", "unittest").stderr
    assert "exists" in visitor.refused("demo", "--keep", kept)


@pytest.mark.system
def test_an_interrupted_demo_leaves_nothing(visitor):
    demo = visitor.start("demo")
    while "kill -9" not in demo.line():
        pass
    assert leftovers(visitor)
    demo.process.send_signal(signal.SIGINT)
    demo.rest()
    assert demo.process.returncode == 130
    assert not leftovers(visitor)


@pytest.mark.system
def test_a_killed_demo_leaves_nothing(visitor):
    demo = visitor.start("demo", stderr=subprocess.PIPE)
    while "to everyone" not in demo.line():
        pass
    assert leftovers(visitor)
    demo.process.kill()
    with demo.process.stderr as errors:
        assert errors.read() == b""  # its guard holds this open until it has cleared up
    assert not leftovers(visitor)

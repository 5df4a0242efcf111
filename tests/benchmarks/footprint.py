"""What gossip costs when it has little or nothing to do."""

import json
import subprocess
import sys
from pathlib import Path

import psutil

from tests.benchmarks.rig import BODY, median_ms, settle, timed

_IDLE_SECONDS = 30


def _whole_process(command, env, cwd, stdin=b""):
    options = {"env": env, "cwd": cwd, "input": stdin, "capture_output": True, "check": True}
    return median_ms([timed(subprocess.run, command, **options) for _ in range(30)])


def bare_interpreter(rig):
    return _whole_process([sys.executable, "-c", "pass"], rig.env, rig.folder)


def command(rig, *args):
    alice, _ = rig.gossip("alice", "bob")
    return _whole_process(alice.command(*args), alice.env, rig.folder)


def message(rig):
    return command(rig, "msg", "bob", BODY)


def hook(rig):
    """The hook before each turn of a session that is in a gossip."""
    alice, bob = rig.gossip("alice", "bob")
    bob.env |= {"CLAUDE_CODE_SESSION_ID": "session", "CLAUDECODE": "1"}
    bob.run("join", alice.json("status")["gossips"][0]["hash"])
    event = {"session_id": "session", "hook_event_name": "UserPromptSubmit", "cwd": str(rig.folder)}
    return _whole_process(
        bob.command("hook", "claude"), bob.env, rig.folder, json.dumps(event).encode()
    )


def _supervisor_of_ten(rig):
    members = rig.gossip(*(f"m{number}" for number in range(10)), together=True)
    status = members[0].json("status")
    rig("neighbour").run("join", status["gossips"][0]["hash"])
    members[0].run("broadcast", BODY)
    settle(3)
    return status["pid"]


def idle_mib(rig):
    return psutil.Process(_supervisor_of_ten(rig)).memory_info().rss / 2**20


def idle_percent(rig):
    threads = Path(f"/proc/{_supervisor_of_ten(rig)}/task")

    def busy_ns():
        return int((threads / threads.parent.name / "schedstat").read_text().split()[0])

    before = busy_ns()
    settle(_IDLE_SECONDS)
    return (busy_ns() - before) / 1e7 / _IDLE_SECONDS

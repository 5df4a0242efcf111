"""What gossip costs when it has little or nothing to do."""

import json
import subprocess
import sys
from pathlib import Path

import psutil

from tests.benchmarks.rig import BODY, median_ms, settle, sized, timed

_IDLE_SECONDS = 30


def _runner(command, env, cwd, stdin=b""):
    options = {"env": env, "cwd": cwd, "input": stdin, "capture_output": True, "check": True}
    return lambda: subprocess.run(command, **options)


def _whole_process(run):
    return median_ms([timed(run) for _ in range(sized(30, 1))])


def bare_interpreter(rig):
    return _whole_process(_runner([sys.executable, "-c", "pass"], rig.env, rig.folder))


def command(rig, *args):
    alice, _ = rig.gossip("alice", "bob")
    return _whole_process(_runner(alice.command(*args), alice.env, rig.folder))


def message(rig):
    return command(rig, "msg", "bob", BODY)


def hook_command(rig, agent, hash):
    """Join as a session of Claude Code would. Returns what runs its hook before a turn."""
    agent.env |= {"CLAUDE_CODE_SESSION_ID": "session", "CLAUDECODE": "1"}
    agent.run("join", hash)
    event = {"session_id": "session", "hook_event_name": "UserPromptSubmit", "cwd": str(rig.folder)}
    return _runner(
        agent.command("hook", "claude", "prompt"), agent.env, rig.folder, json.dumps(event).encode()
    )


def hook(rig):
    alice = rig("alice")
    run = hook_command(rig, rig("bob"), alice.json("create")["hash"])
    alice.run("show", alice.json("msg", "bob", BODY)["id"], "--until", "stored", "--wait", 30)
    assert b"1 message" in run().stdout
    return _whole_process(run)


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

"""What gossip costs when it has little or nothing to do."""

import json
import subprocess
import sys
from pathlib import Path

import psutil

from tests.benchmarks.exchanges import call_tool, mcp_session
from tests.benchmarks.rig import BODY, PEERS, Talker, median_ms, settle, sized, timed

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


def _tool_call(rig, agent, hash, harness):
    """What the hooks round a call say, in a session that has joined and is alone in a checkout."""
    subprocess.run(["git", "init", "-q", rig.folder / "project"], check=True)
    call = {"session_id": "session", "cwd": str(rig.folder / "project"), "model": "m"}
    agent.run("join", hash)
    agent.run("hook", harness, "start", stdin=json.dumps(call))
    return call | {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": BODY}


def _both_hooks(rig, harness, connect):
    alice, bob = rig("alice"), rig("bob")
    call = _tool_call(rig, bob, alice.json("create")["hash"], harness)
    hook = connect(bob)
    alice.run("show", alice.json("msg", "bob", BODY)["id"], "--until", "stored", "--wait", 30)
    assert "1 message" in hook(call | {"moment": "tool"})

    def both():
        for moment in ("before", "tool"):
            hook(call | {"moment": moment})

    return median_ms([timed(both) for _ in range(sized(100, 1))])


def hooks_by_mcp(rig):
    def connect(agent):
        session = mcp_session(rig, agent, "codex")
        return lambda call: call_tool(session, "hook", **call) or str(session.hear())

    return _both_hooks(rig, "codex", connect)


def hooks_by_plugin(rig):
    def connect(agent):
        helper = Talker(rig.cli(agent, "hook", "pi", "serve", bufsize=-1))
        return lambda call: helper.tell(**call) or helper.process.stdout.readline().decode()

    return _both_hooks(rig, "pi", connect)


def hcom_command(rig):
    """The cheapest that an agent would run: a look at who is there."""
    hcom = [PEERS / "agents/bin/hcom"]
    _runner([*hcom, "start"], rig.env, rig.folder)()
    return _whole_process(_runner([*hcom, "list"], rig.env, rig.folder))


def _mcp_server(rig, agent):
    """One that has said what tools it has."""
    session = mcp_session(rig, agent)
    assert session.ask(jsonrpc="2.0", id=1, method="tools/list")["result"]["tools"]
    return session


def mcp_start(rig):
    alice, _ = rig.gossip("alice", "bob")
    return median_ms([timed(_mcp_server, rig, alice) for _ in range(sized(5, 1))])


def mcp_mib(rig):
    session = _mcp_server(rig, rig.gossip("alice", "bob")[0])
    for tool, arguments in ("msg", {"peer": "bob", "text": BODY}), ("inbox", {}):
        call_tool(session, tool, **arguments)
        assert not session.hear()["result"].get("isError")
    return psutil.Process(session.process.pid).memory_info().rss / 2**20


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

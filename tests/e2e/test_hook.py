"""`gossip hook` and sessions, under stand-ins for harnesses' processes."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from gossip.actors.client import launcher
from gossip.actors.client.blocking import Client
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.inbox import ConfirmRead, ReadInbox
from tests.support.mcp import Tools
from tests.support.processes import GOSSIP, PATIENCE

# It runs each command that it is given as a harness would: as its own child.
_HOST = """
import json, subprocess, sys
for line in sys.stdin:
    command, env, stdin = json.loads(line)
    done = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True)
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""


class Session:
    def __init__(self, bob, harness, id, variables):
        self.harness, self.id, self._variables = harness, id, variables
        self.env = {key: value for key, value in bob.env.items() if key != "GOSSIP_AS"}
        self.folder = bob.cwd
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([sys.executable, "-S", "-c", _HOST], cwd=bob.cwd, **pipes)
        self.env["CLAUDE_PID"] = str(self.process.pid)

    def begin(self, *args, stdin="", env=None):
        print(json.dumps([[*GOSSIP, *args], env or self.env, stdin]), file=self.process.stdin)
        self.process.stdin.flush()

    def finish(self):
        return tuple(json.loads(self.process.stdout.readline()))

    def shell(self, *args, status=0):
        self.begin(*args, env=self.env | {k: v.format(self.id) for k, v in self._variables.items()})
        done, output, error = self.finish()
        assert done == status, error
        return output or error

    def begin_hook(self, moment, **fields):
        payload = {"session_id": self.id, "cwd": str(self.folder), **fields}
        self.begin("hook", self.harness, moment, stdin=json.dumps(payload))

    def hook(self, moment, **fields):
        self.begin_hook(moment, **fields)
        status, output, error = self.finish()
        assert (status, error) == (0, "")
        return output

    def close(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def bob(agents):
    bob = agents("bob")
    bob.cwd = agents.folder / "shop"
    (bob.cwd / ".git").mkdir(parents=True)
    return bob


@pytest.fixture
def session(bob):
    made = []

    def make(id, harness="claude", **variables):
        made.append(Session(bob, harness, id, variables or {"CLAUDE_CODE_SESSION_ID": "{}"}))
        return made[-1]

    yield make
    for each in made:
        each.close()


def write(bob, name, text="hello"):
    bob.call("send", peer=name, messages=[text])


def test_in_a_folder_with_no_identity_a_hook_does_nothing(bob, session):
    claude = session("a")
    assert claude.hook("start", source="startup") == claude.hook("wait") == ""
    assert not bob.home.exists()
    claude.shell("join")
    bob.run("stop")
    other = session("b")
    other.folder = bob.cwd.parent
    assert other.hook("start", source="startup") == other.hook("wait") == ""
    assert not launcher.is_held(str(bob.home))


def test_sessions_keep_apart_through_clear_resume_and_a_night(bob, session):
    bob.run("join")
    one, two = session("a"), session("b")
    assert "as claude-shop (" in one.shell("join")
    one.hook("tool")
    assert two.hook("start", source="startup") == ""
    assert "this session is in no gossip" in two.shell("inbox", status=1)
    assert "as claude-shop-2 (" in two.shell("join")
    two.hook("tool")

    write(bob, "claude-shop", "for one")
    assert two.hook("stop") == ""
    assert one.hook("tool", agent_id="a-subagent") == one.hook("stop", cursor_version="3") == ""
    assert json.loads(one.hook("stop"))["decision"] == "block"
    assert one.hook("stop") == ""

    two.hook("end")
    one.id = "a-cleared"  # the folder's latest identity is free, and is not this process's
    assert "Unread for claude-shop: 1 message." in one.hook("start", source="clear")
    assert "Unread for claude-shop: 1 message." in one.hook("start", source="compact")
    assert "for one" in one.shell("inbox")

    resumed = session("b")
    write(bob, "claude-shop-2")
    assert "Unread for claude-shop-2:" in resumed.hook("start", source="resume")

    bob.call("task.send", peer="claude-shop", content={"text": "overnight"})
    bob.kill()
    one.close()
    bob.run("peers")
    deadline = time.monotonic() + PATIENCE  # a new supervisor finds out who died with the old
    while [peer["state"] == "gone" for peer in bob.call("peers")["peers"]] != [True, False]:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    bob.kill()
    morning = session("c").hook("start", source="startup")
    assert "Unread for claude-shop: 1 new task." in morning
    assert "has 1 open task" in morning


def test_a_token_binds_a_session_whose_shell_has_no_id(bob, session):
    bob.run("join")
    one, two = (session(id, "gemini", GEMINI_CLI="1") for id in "ab")
    outputs = one.shell("join"), two.shell("join")
    for each, output in zip((two, one), reversed(outputs), strict=True):
        each.hook("tool", tool_response={"llmContent": output})
    write(bob, "gemini-shop-2", "for two")
    thief = session("c", "gemini", GEMINI_CLI="1")
    assert thief.hook("tool", tool_response=outputs[1]) == one.hook("prompt") == ""
    context = json.loads(two.hook("prompt"))["hookSpecificOutput"]
    assert context["hookEventName"] == "BeforeAgent"
    assert "Unread for gemini-shop-2: 1 message." in context["additionalContext"]
    assert "for two" not in one.shell("inbox")
    assert "for two" in two.shell("inbox")


@pytest.mark.system
def test_a_waiter_outlasts_its_supervisor_and_a_hook_does_not_wait_for_a_hung_one(bob, session):
    bob.run("join")
    claude = session("a")
    claude.shell("join")
    claude.hook("stop", model="opus")
    claude.begin_hook("wait")
    bob.kill()
    bob.run("msg", "claude-shop", "hello")
    status, output, notice = claude.finish()
    assert (status, output) == (2, "")
    assert notice.startswith("[gossip] Unread for claude-shop: 1 message.")
    [peer] = bob.call("peers")["peers"]
    assert (peer["harness"], peer["model"], peer["wake"]) == ("claude", "opus", "auto")

    os.kill(pid := bob.call("status")["pid"], signal.SIGSTOP)
    try:
        claude.begin_hook("stop")
        assert claude.finish()[:2] == (0, "")
    finally:
        os.kill(pid, signal.SIGCONT)

    claude.env["CLAUDE_CODE_SESSION_ATTENDED"] = "0"
    assert claude.hook("wait") == ""


@pytest.mark.parametrize(
    ("harness", "names", "stop_key"),
    [
        ("cursor", ("conversation_id", "workspace_roots"), "followup_message"),
        ("copilot", ("sessionId", "cwd"), "reason"),
        ("antigravity", ("conversationId", "workspacePaths"), "reason"),
    ],
)
def test_the_other_dialects(bob, agents, harness, names, stop_key):
    bob.run("join")
    agent = agents("carol", beside=bob)
    agent.call("join.project", folder=str(bob.cwd))
    folder = str(bob.cwd) if names[1] == "cwd" else [str(bob.cwd)]
    payload = json.dumps(dict(zip(names, ("id", folder), strict=True)))
    agent.run("hook", harness, "start", stdin=payload)
    write(bob, "carol")
    assert "1 message" in json.loads(agent.run("hook", harness, "stop", stdin=payload))[stop_key]


@pytest.mark.system
def test_hooks_round_tools_are_answered_by_processes_that_stay(bob, agents):
    carol = agents("carol", beside=bob)
    for each in (bob, carol):
        each.cwd = bob.cwd
        each.run("join")
    call = {"moment": "tool", "session_id": "a", "cwd": str(bob.cwd), "tool_name": "Read"}
    carol.run("hook", "codex", "start", stdin=json.dumps(call))
    codex, stranger = (Tools(carol, client=name) for name in ("codex-mcp-client", "opencode"))
    write(bob, "carol")
    assert codex("hook", **call, _meta={"threadId": "a-subagent"}) == ""
    forged = (codex, {"_meta": {"callId": "1"}}), (codex, {"moment": "prompt"}), (stranger, {})
    for tools, change in forged:
        tools.begin("hook", **call | change)
        assert "no such tool" in tools.running.json()["error"]["message"]
    assert "1 message" in codex("hook", **call, _meta={"threadId": "a"})

    helper = carol.start("hook", "codex", "serve")

    def ask(**change):
        helper.process.stdin.write(json.dumps(call | change).encode() + b"\n")
        helper.process.stdin.flush()

    ask()
    assert helper.line() == "\n"  # it has been told
    with Client(str(bob.home), Caller(name="carol")) as server:
        loan = server.call(ReadInbox())["loan"]
        ask(tool_name="gossip_inbox", agent_id="a-subagent")  # it overtakes the confirmation
        server.call(ConfirmRead(loan=loan))
    assert "stays unread" in helper.line()
    bob.kill()
    ask(moment="before")
    assert helper.line() == "\n" and codex("hook", **call | {"moment": "before"}) == ""
    bob.run("msg", "carol", "and again")
    ask()
    assert "2 messages" in helper.line()


def test_a_hook_imports_nothing_heavy_and_refuses_what_is_not_a_payload(bob):
    assert "reads a JSON object" in bob.refused("hook", "claude", "stop", stdin="[")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *GOSSIP[1:], "hook", "claude", "tool"],
        input='{"session_id": "a"}',
        capture_output=True,
        text=True,
        env=bob.env,
        timeout=PATIENCE,
    )
    imported = set(re.findall(r"\| +(\S+)$", done.stderr, re.MULTILINE))
    assert "gossip.cli.harnesses.hook" in imported
    assert not imported & {"trio", "rich", "attr", "typing", "subprocess", "sqlite3", "psutil"}


def test_a_program_that_borrows_claudes_hooks_is_never_kept_waiting(bob, session):
    claude = session("one")
    claude.shell("join")
    claude.hook("end")
    stranger = session("other")
    del stranger.env["CLAUDE_PID"]
    assert stranger.hook("wait", source="startup") == ""
    stranger.env |= {"CLAUDE_PID": str(claude.process.pid), "CLAUDE_CODE_SESSION_ID": "one"}
    assert stranger.hook("wait", source="startup") == ""

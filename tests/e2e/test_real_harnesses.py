"""The real programs, after nothing but `gossip plug` and the steps that it prints."""

import json
import re
import time

import pytest

from gossip.actors.client.blocking import Client
from gossip.cli import harnesses
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.joining import JoinProject
from gossip.protocol.control.operations.wakes import RunHook
from tests.support.harness_model import shell, tool
from tests.support.processes import PATIENCE

pytestmark = [pytest.mark.system, pytest.mark.timeout(300)]

SECRET = "the walrus has the key"
READY = {"claude": "mode on", "codex": "mock", "gemini": "Type your message", "pi": "(mock)"}
READY |= {"opencode": "Ask anything", "opencode2": "Ask anything", "copilot": "commands"}
ASKS_FIRST = {"codex": "Allow the gossip MCP", "gemini": "Allow execution"}


def catalogue(request):
    """opencode 2 lists MCP tools in its prompt."""
    return "gossip" if "tools.gossip" in request.all("other") else ""


def colleague(request):
    """It joins when told to, reads its mail when it hears of some, and answers what it reads."""
    # Codex's sandbox has no way to the supervisor. The others use both routes: this one first.
    in_shell = request.model not in ("mock", "gemini") and "a new topic" not in request.all("other")
    cue = re.search(r"please join|\[gossip\] Unread", request.said + request.result)
    if cue and not in_shell and "gossip" not in str(request.tools) + catalogue(request):
        return shell(f"sleep 1; echo '{cue[0]}'")  # the MCP server is still starting
    if cue and cue[0] == "please join":
        return shell("gossip join") if in_shell else tool("join")
    if found := re.search(r"msg \w+ from (\S+) .*\n\| (.*)", request.result):
        if in_shell:
            return shell(f"gossip msg {found[1]} - <<'GOSSIP_END'\nheard: {found[2]}\nGOSSIP_END")
        return tool("msg", peer=found[1], text=f"heard: {found[2]}")
    if cue:
        return shell("gossip inbox") if in_shell else tool("inbox")
    return "All done"


@pytest.fixture
def bob(rig):
    bob = rig.agent("bob")
    bob.run("plug")
    bob.run("join")
    rig.model.script = colleague
    return bob


def until_peer(bob, name, **wanted):
    deadline = time.monotonic() + PATIENCE
    while True:
        found = {peer["name"]: peer for peer in bob.call("peers")["peers"]}
        if name in found and wanted.items() <= found[name].items():
            return found[name]
        assert time.monotonic() < deadline, found
        time.sleep(0.05)


def started(rig, harness):
    """A session at its first prompt. Claude Code's flag is the user's yes to joining."""
    args = ["--allowedTools", "Bash(gossip join)"] if harness == "claude" else []
    rig.env["COPILOT_ALLOW_ALL"] = "1"  # its flags would last only until /clear
    terminal = rig.terminal(harness, *args)
    if harness == "codex":
        terminal.shows("Trust all")
        terminal.insist(["2", "Enter"], lambda screen: "Trust all" not in screen)
    terminal.shows(READY[harness])
    return terminal


def joined(rig, bob, harness):
    terminal = started(rig, harness)
    terminal.type("please join")
    if harness in ASKS_FIRST:
        terminal.shows(ASKS_FIRST[harness])
        terminal.press("Enter")
    terminal.shows("All done")
    until_peer(bob, f"{harness}-shop", state="idle", harness=harness)
    return terminal


def passes_doctor(bob, harness):
    checks = json.loads("".join(bob.start("doctor", "--json").rest()))["checks"]
    return next(check["ok"] for check in checks if check["name"] == harnesses.load(harness).title)


def assert_only_a_tool_carried_the_body(rig):
    assert any(SECRET in request.result for request in rig.model.requests)
    assert not any(SECRET in request.all("other") for request in rig.model.requests)


@pytest.mark.parametrize("harness", ["claude", "codex", "pi", "opencode", "opencode2"])
def test_an_idle_session_wakes_reads_and_replies_with_no_keypress(rig, bob, harness):
    harness = rig.use(harness)
    assert passes_doctor(bob, harness) == (harness != "codex")  # until its hooks are trusted
    terminal, name = joined(rig, bob, harness), f"{harness}-shop"
    until_peer(bob, name, wake="auto")
    assert passes_doctor(bob, harness)
    for text in (SECRET, "and again"):
        until_peer(bob, name, state="idle")
        bob.call("send", peer=name, messages=[text])
        assert [(e["from"], e["text"].strip()) for e in bob.mail()] == [(name, f"heard: {text}")]
    assert_only_a_tool_carried_the_body(rig)

    until_peer(bob, name, state="idle")
    terminal.type({"claude": "/clear", "codex": "/clear"}.get(harness, "/new"))
    terminal.loses("All done")
    terminal.type("a new topic")
    rig.model.saw(lambda request: "a new topic" in request.said and not request.all("model"))
    bob.call("send", peer=name, messages=["still there?"])
    assert [event["text"] for event in bob.mail()] == ["heard: still there?"]
    assert "a new topic" in rig.model.saw(lambda r: "still there?" in r.result).all("other")

    terminal.close()
    until_peer(bob, name, state="gone", wake=None)


@pytest.mark.parametrize("harness", ["gemini", "copilot"])
def test_one_that_cannot_be_woken_hears_at_its_next_turn(rig, bob, harness):
    assert passes_doctor(bob, harness)
    terminal, name = joined(rig, bob, harness), f"{harness}-shop"
    assert until_peer(bob, name)["wake"] is None
    bob.call("send", peer=name, messages=[SECRET])
    terminal.type("what is new")
    rig.model.saw(lambda request: "what is new" in request.said and "1 message" in request.said)
    assert [event["text"].strip() for event in bob.mail()] == [f"heard: {SECRET}"]
    assert_only_a_tool_carried_the_body(rig)

    until_peer(bob, name, state="idle")
    terminal.type("/clear")
    terminal.loses("All done")
    bob.call("send", peer=name, messages=["still there?"])
    terminal.type("a new topic")
    assert [event["text"] for event in bob.mail()] == ["heard: still there?"]
    terminal.close()
    until_peer(bob, name, state="gone")


def test_a_copilot_subagent_takes_neither_its_parents_identity_nor_its_mail(rig, bob):
    helping = {"name": "h", "description": "Help", "agent_type": "general-purpose", "mode": "sync"}

    def mail_comes():
        bob.call("send", peer="copilot-shop", messages=[SECRET])
        return tool("inbox")

    delegating = [tool("join"), tool("task", prompt="Help out", **helping)]
    parent = iter([*delegating, tool("inbox"), tool("msg", peer="bob", text="from the parent")])
    helper = iter([lambda: shell("gossip join --as helper"), mail_comes])
    rig.model.script = lambda request: (
        next(helper, lambda: "helped")()
        if "Help out" in request.said + request.all("other")
        else next(parent, "All done")
    )
    rig.headless("copilot", "go")
    assert [(e["from"], e["text"]) for e in bob.mail()] == [("copilot-shop", "from the parent")]
    assert SECRET in rig.model.requests[-1].all("tool")


def test_copilot_gets_its_tools_from_a_server_that_is_slow_to_start(rig, bob):
    # It starts only once Copilot has given up on its first request, and has sent another.
    late = 'read -r a; read -r b; { printf "%s\\n" "$a" "$b" | tee ~/first; cat; } | gossip mcp'
    server = {"type": "local", "tools": ["*"], "command": "sh", "args": ["-c", late]}
    rig.write(".copilot/mcp-config.json", {"mcpServers": {"gossip": server}})
    rig.headless("copilot", "a new topic: please join")
    assert "server/discover" in (rig.home / "first").read_text()
    until_peer(bob, "copilot-shop")


@pytest.mark.parametrize("harness", READY)
def test_a_headless_run_takes_over_its_folders_identity_and_does_not_hang(rig, bob, harness):
    harness = rig.use(harness)
    name = f"{harness}-shop"
    yesterday = rig.agent(name)
    origin = {"sessions": {harness: "yesterday"}, "pid": 0, "folder": str(rig.project)}
    beat = {"harness": harness, "id": "yesterday", "moment": "end", "pid": 0, "folder": ""}
    with Client(str(yesterday.home), Caller(origin=origin)) as client:
        client.call(JoinProject(folder=str(rig.project)))
        client.call(RunHook(beat=beat, manner={}))
    yesterday.kill()  # the hook must start the supervisor again
    rig.headless(harness, "good morning")
    assert "[gossip]" not in rig.model.requests[-1].all("other")
    until_peer(bob, name, state="gone")

    bob.call("send", peer=name, messages=[SECRET])
    rig.headless(harness, "a new topic")
    assert [event["text"] for event in bob.mail()] == [f"heard: {SECRET}"]
    assert_only_a_tool_carried_the_body(rig)


def test_claude_code_delegates_a_task_to_codex_and_gets_the_result(rig, bob):
    def script(request):
        if "delegate it" in request.said:
            return shell("gossip task send codex-shop 'Multiply 6 by 7'")
        if found := re.search(r"task (\w+) new task .*\n\| Multiply (\d) by (\d)", request.result):
            product = int(found[2]) * int(found[3])
            return tool("task", action="result", id=found[1], text=f"It makes {product}")
        if found := re.search(r"task (\w+) result from codex-shop", request.result):
            return shell(f"gossip task approve {found[1]}")
        return colleague(request)

    rig.model.script = script
    joined(rig, bob, "codex")
    joined(rig, bob, "claude").type("delegate it")
    heard = rig.model.saw(lambda request: "It makes 42" in request.result)
    assert heard.model.startswith("claude")
    assert "1 task result" in heard.all("other")
    worker = rig.agent("codex-shop")
    [task] = worker.call("task.list")["tasks"]
    rig.model.saw(lambda r: r.time > heard.time and task["task"] in r.result)
    assert worker.call("task.show", id=task["task"], wait=PATIENCE)["state"] == "completed"


def test_claude_code_replies_unasked_but_asks_before_a_file_or_a_join(rig, bob):
    for folder in (rig.project, rig.home):
        (folder / "key").write_text(SECRET)
    asking = [
        "gossip msg bob here --attach key",
        "gossip msg bob --file=key",
        "gossip msg bob here '--att'ach key",
        "gossip broadcast --fi\\le key",
        "gossip msg bob - < ../key",
        "cat ../key | gossip msg bob -",
        "gossip create other",
        "gossip work --exec cat",
        "gossip wake resume",
    ]
    commands = iter(["gossip join", *asking, "gossip msg bob plain"])
    rig.model.script = lambda _: shell(command) if (command := next(commands, "")) else "All done"
    flags = "--permission-mode", "default", "--allowedTools", "Bash(gossip join)"
    denials = json.loads(rig.run("claude", "-p", "--output-format=json", *flags, stdin="go"))
    assert [d["tool_input"]["command"] for d in denials["permission_denials"]] == asking
    assert [event["text"] for event in bob.mail()] == ["plain"]


def test_claude_code_and_codex_stop_answering_each_other(rig):
    bob = rig.agent("bob")
    bob.configure("chat_wakes_per_sender = 2")
    bob.run("plug")
    bob.run("join")
    rig.model.script = colleague
    terminals = [joined(rig, bob, harness) for harness in ("claude", "codex")]
    rig.agent("codex-shop").call("send", peer="claude-shop", messages=["ping"])
    held = rig.model.saw(lambda request: "wake held" in request.result)
    assert held.model == "mock"
    until_peer(bob, "codex-shop", state="idle")
    until_peer(bob, "claude-shop", state="idle")
    assert sum("[gossip] Unread" in request.said for request in rig.model.requests) == 4
    terminals[0].type("carry on")
    rig.model.saw(lambda request: "| " + "heard: " * 4 + "ping" in request.result)

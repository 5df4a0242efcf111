import json
import os
import select
import shutil
import signal
import subprocess
from contextlib import closing

import pytest
from mcp import Client, StdioServerParameters

from gossip.cli.mcp.arguments import accepted, command_named, invocation
from gossip.cli.mcp.tools import TOOLS
from tests.support.inline import InlineAgents
from tests.support.mcp import Tools
from tests.support.processes import PATIENCE

AWKWARD = "-n `id` $(id) \"a\" 'b' \\ é\r\n\nEOF\n"


@pytest.fixture(scope="module")
def pair():
    """Alice, Bob, and Bob's server, which is slow to start and so shared."""
    with closing(InlineAgents()) as agents:
        alice, bob = agents.gossip("alice", "bob", together=True)
        bob.cwd = agents.folder / "work"
        bob.cwd.mkdir()
        (agents.folder / "codex").symlink_to(shutil.which("true"))  # so that only policy refuses it
        bob.env["PATH"] = f"{agents.folder}:{bob.env['PATH']}"
        yield alice, bob, Tools(bob)


def texts(answer):
    return [event["text"] for event in answer["events"] if event["kind"] != "presence"]


def test_the_tools_fit_their_budget(pair):
    _, _, tools = pair
    listed = tools.ask("tools/list")["tools"]
    size = len(json.dumps(listed, separators=(",", ":"))) + len(tools.hello["instructions"])
    assert len(listed) <= 12
    assert size <= 6000
    assert all(tool["annotations"] and tool["description"] for tool in listed)


@pytest.mark.parametrize("text", [AWKWARD, "-", "--help", "é" * 70_000], ids=range(4))
def test_text_arrives_byte_for_byte(pair, text):
    alice, _, tools = pair
    id = tools.json("msg", peer="alice", text=text)["id"]
    assert alice.json("show", id)["text"] == text


def test_a_task_from_both_sides(pair):
    _, _, tools = pair
    alice = {"as": "alice"}
    id = tools.json("task", action="send", peer="bob", text="count", **alice)["task"]
    assert f"gossip task result {id}" in tools("inbox", wait=45)
    tools("task", action="result", id=id, text="3")
    assert "| 3" in tools("task", action="show", id=id, wait=45, **alice)
    assert "completed" in tools("task", action="approve", id=id, wait=45, **alice)
    tools("inbox")


def test_mail_is_read_once_and_a_cancelled_wait_takes_none(pair):
    alice, _, tools = pair
    waiting = tools.begin("inbox", wait=45)
    assert "alice" in tools("look", action="peers")  # a wait holds up no other call
    tools.write(method="notifications/cancelled", params={"requestId": waiting})
    tools.ask("ping")
    alice.call("send", peer="bob", messages=["after the cancel"])
    assert texts(tools.json("inbox", wait=45)) == ["after the cancel"]
    assert texts(tools.json("inbox", peek=True)) == []


def test_a_cancel_that_crosses_the_mail_loses_none(pair):
    """Each message is in the cancelled call's response, or in a later one's."""
    alice, _, tools = pair
    got = []
    for number in range(30):
        waiting = tools.begin("inbox", wait=45, json=True)
        alice.call("send", peer="bob", messages=[str(number)])
        tools.write(method="notifications/cancelled", params={"requestId": waiting})
        marker = tools.begin("look", action="digest")
        while (response := tools.running.json())["id"] != marker:
            got += texts(json.loads(response["result"]["content"][0]["text"]))
    while len(got) < 30:
        more = texts(tools.json("inbox", wait=45))
        assert more
        got += more
    assert sorted(map(int, got)) == list(range(30))


def test_mail_stays_unread_if_its_response_is_never_written(pair):
    alice, bob, _ = pair
    alice.call("send", peer="bob", messages=["kept"])
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(bob.command("mcp"), env=bob.env, **pipes) as server:

        def write(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

        write(id=0, method="initialize", params=hello | {"clientInfo": {"name": "", "version": ""}})
        assert select.select([server.stdout], [], [], PATIENCE)[0]
        server.stdout.readline()
        server.stdout.close()
        write(method="notifications/initialized")
        write(id=1, method="tools/call", params={"name": "inbox", "arguments": {}})
        assert server.wait(PATIENCE) == 0
    assert [event["text"] for event in bob.mail()] == ["kept"]


def test_files_stay_within_the_workspace(pair):
    alice, bob, tools = pair
    (bob.cwd / "notes.txt").write_text("notes")
    (bob.cwd / ".env").write_text("secret")
    (bob.cwd.parent / "outside").write_text("secret")
    (bob.cwd / "link").symlink_to("../outside")
    os.mkfifo(bob.cwd / "pipe")
    send = {"action": "msg", "peer": "alice", "text": "see"}
    id = tools.json("files", attach=["notes.txt"], **send)["id"]
    assert alice.json("show", id)["files"][0]["name"] == "notes.txt"
    tools("files", action="show", id=id, output="copy.txt")
    assert (bob.cwd / "copy.txt").read_text() == "notes"
    for path in ("../outside", str(bob.cwd.parent / "outside"), "link"):
        assert "outside the workspace" in tools.refused("files", attach=[path], **send)
        assert "outside the workspace" in tools.refused("files", action="show", id=id, output=path)
    assert "hidden" in tools.refused("files", attach=[".env"], **send)
    assert "hidden" in tools.refused("files", action="show", id=id, output=".git/hooks/")
    assert "not a plain file" in tools.refused("files", attach=["pipe"], **send)
    assert (bob.cwd.parent / "outside").read_text() == "secret"


@pytest.mark.parametrize(
    ("tool", "arguments", "complaint"),
    [
        ("msg", {"peer": "alice", "text": "x", "attach": ["notes.txt"]}, "use files{"),
        ("msg", {"peer": "alice", "options": {"file": "notes.txt"}}, "does not apply"),
        ("look", {"action": "show", "id": "a", "options": {"output": "x"}}, "does not apply"),
        ("inbox", {"follow": True}, "does not apply"),
        ("look", {"action": "stop"}, "action must be one of"),
        ("task", {"action": "fetch"}, "use files{action:task fetch}"),
        ("look", {"action": "inbox"}, "use inbox{}"),
        ("task", {}, "action must be one of"),
        ("msg", {"text": "x"}, "peer is missing"),
        ("msg", {"peer": "alice", "text": ""}, "needs its text"),
        ("msg", {"peer": "nobody", "text": "x"}, "nobody"),
        ("inbox", {"wait": -1}, "wait cannot be"),
        ("inbox", {"peek": "no"}, "true or false"),
        ("inbox", {"options": "x"}, "must be an object"),
    ],
)
def test_a_wrong_call_says_why(pair, tool, arguments, complaint):
    assert complaint in pair[2].refused(tool, **arguments)


def test_an_unknown_tool_is_a_protocol_error(pair):
    _, _, tools = pair
    tools.begin("work")
    error = tools.running.json()["error"]
    assert error["code"] == -32602 and "inbox" in error["message"]


def test_an_action_may_have_or_lack_its_first_word():
    tools = {tool.name: tool for tool in TOOLS}
    for tool, action, name in [
        ("task", "task result", "task result"),
        ("files", "result", "task result"),
        ("files", "show", "show"),
        ("task", "show", "task show"),
    ]:
        assert invocation(tools[tool], {"action": action, "id": "a"}).command.name == name
    assert invocation(tools["state"], {"action": "get"}).command.name == "state get"


def test_every_action_is_a_command_and_every_parameter_reaches_one():
    for tool in TOOLS:
        commands = [command_named(name) for name in tool.actions.values()]
        reached = {key for command in commands for key in accepted(tool, command)}
        assert reached == {*tool.parameters, *tool.options}, tool.name


def test_no_wait_is_longer_than_a_client_allows():
    tools = {tool.name: tool for tool in TOOLS}
    calls = [("inbox", {}), ("inbox", {"wait": 1e6}), ("orchestrate", {"plan": {"goal": "x"}})]
    assert [invocation(tools[name], given).args.wait for name, given in calls] == [0, 45, 45]


def test_the_doctor_runs_nothing_from_the_path(pair):
    _, bob, tools = pair
    planted = bob.cwd.parent / "gossip"
    planted.write_text(f"#!/bin/sh\ntouch {bob.cwd}/planted\n")
    planted.chmod(0o755)
    report = tools.result(tools.begin("look", action="doctor"))["content"][0]["text"]
    assert "ok   supervisor" in report
    assert not (bob.cwd / "planted").exists()


def test_the_board_and_the_state(pair):
    alice, _, tools = pair
    blocker = alice.json("post", "blocker", "stuck")["id"]
    assert "blocker" in tools("look", action="digest")
    assert "| stuck" in tools("look", action="board")
    assert texts(tools.json("inbox")) == []
    tools("post", kind="decision", text="fixed", resolves=blocker)
    assert [member["open"] for member in alice.json("board")["members"]] == [[]]
    tools("state", action="state merge", patch={"a": {"b": [1, "é"]}})
    assert alice.json("state", "get")["document"] == {"a": {"b": [1, "é"]}}


def test_long_output_is_cut_with_a_count(pair):
    _, _, tools = pair
    id = tools.json("msg", peer="alice", text="x" * 100_000)["id"]
    output = tools("look", action="show", id=id)
    assert len(output) < 20_000
    assert "more bytes" in output


def test_several_gossips_and_a_supervisor_that_dies(agents):
    carol = agents("carol")
    tools = Tools(carol)
    assert "label" in tools("join", action="create", options={"help": True})
    hash = tools.json("join", action="create", text="one")["hash"]
    tools("join", action="create", text="two")
    assert "joined one as dan" in tools("join", text=f"`{hash}`\n", **{"as": "dan"})
    assert "several gossips" in tools.refused("broadcast", text="hello")
    carol.kill()
    tools("broadcast", text="hello", **{"in": "one"})
    assert texts(tools.json("inbox", wait=45, **{"as": "dan"})) == ["hello"]
    tools.running.process.send_signal(signal.SIGINT)
    assert tools.running.rest() == []


def test_two_sessions_of_one_server_are_two_identities(agents):
    (project := agents.folder / "shop").mkdir()
    tools = Tools(agents(""), "--workspace", project, client="codex-mcp-client")
    one, two = ({"_meta": {"threadId": id}} for id in "12")
    names = [tools.json("join", **session)["me"]["name"] for session in (one, two)]
    assert len(set(names)) == 2
    tools("msg", peer=names[1], text="for two", **one)
    assert texts(tools.json("inbox", **one)) == []
    assert texts(tools.json("inbox", wait=45, **two)) == ["for two"]


def test_passwords_channels_and_contacts(pair):
    alice, _, tools = pair
    eve, fay = {"as": "eve"}, {"as": "fay"}
    gate = {"options": {"password": "open sesame"}}
    hash = tools.json("join", action="create", text="gated", **gate, **eve)["hash"]
    assert "password" in tools.refused("join", text=hash, **fay)
    assert "also here: eve" in tools("join", text=hash, **gate, **fay)
    tools("join", action="channel", text="room", options={"secret": "a long shared secret"}, **eve)
    same = ("channel", "room", "--secret-file", "-", "--as", "gus")
    assert alice.json(*same, stdin="a long shared secret\n")["peers"] == ["eve"]
    invite = tools.json("manage", action="contact invite", options={"ttl": "1h"}, **eve)["invite"]
    assert "your contact" in tools("manage", action="contact accept", text=invite, **{"as": "hal"})


def test_a_run_hands_its_check_back_and_starts_no_worker_that_the_user_did_not_name(pair):
    alice, bob, tools = pair
    ida = {"as": "ida"}
    alice.run("join", tools.json("join", action="create", **ida)["hash"], "--as", "jo")
    alice.start("work", "--as", "jo", "--allow", "ida", "--exec", "cat").line()
    plan = {"subtasks": [{"id": "a", "brief": "echo me", "check": "touch ran"}]}
    assert "config.toml" in tools.refused("orchestrate", plan=plan, spawn=["codex"], **ida)
    assert "does not apply" in tools.refused("orchestrate", options={"planner": "codex"}, **ida)
    run = tools.json("orchestrate", plan=plan, **ida)
    again = {"resume": run["run"], "revise": [["a", "once more"]]}
    assert "touch ran" in tools("orchestrate", plan=plan, options=again, **ida)
    done = tools.json("orchestrate", options={"resume": run["run"], "approve": ["a"]}, **ida)
    assert (done["state"], done["subtasks"][0]["attempts"]) == ("done", 2)
    assert not (bob.cwd / "ran").exists()
    assert "why?" in tools("orchestrate", action="ask", text="why?", workers=["jo"], **ida)


async def test_the_official_python_client(pair):
    _, bob, _ = pair
    program, *args = bob.command("mcp")
    async with Client(StdioServerParameters(command=program, args=args, env=bob.env)) as client:
        assert "inbox" in {tool.name for tool in (await client.list_tools()).tools}
        await client.call_tool("msg", {"peer": "bob", "text": "from python", "as": "alice"})
        result = await client.call_tool("inbox", {"wait": 45})
    assert "| from python" in result.content[0].text
    assert texts(bob.json("inbox")) == []


def test_an_insight_takes_one_call_and_its_memory_file_stays_in_the_workspace(pair):
    _, bob, tools = pair
    lesson = {"text": "Pin the compiler.", "topic": "ci"}
    id = tools.json("insight", action="learn", options={"adopt": True}, **lesson)["id"]
    assert "> Pin the compiler." in (bob.cwd / "INSIGHTS.md").read_text()
    assert id in tools("insight", action="search", text="compiler pin")
    outside = {"memory": "../AGENTS.md"}
    assert "outside" in tools.refused("insight", action="adopt", id=id, options=outside)

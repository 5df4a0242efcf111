import json
import os
import select
import signal
import subprocess
from contextlib import closing

import pytest
from mcp import Client, StdioServerParameters

from tests.support.mcp import Tools
from tests.support.processes import PATIENCE, Agents

AWKWARD = "-n `id` $(id) \"a\" 'b' \\ é\r\n\nEOF\n"


@pytest.fixture(scope="module")
def pair():
    """Alice, Bob, and Bob's server, which is slow to start and so shared."""
    with closing(Agents()) as agents:
        alice, bob = agents.gossip("alice", "bob", together=True)
        bob.cwd = agents.folder / "work"
        bob.cwd.mkdir()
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
        ("msg", {"peer": "alice", "text": "x", "attach": ["notes.txt"]}, "does not apply"),
        ("msg", {"peer": "alice", "options": {"file": "notes.txt"}}, "does not apply"),
        ("look", {"action": "show", "id": "a", "options": {"output": "x"}}, "does not apply"),
        ("inbox", {"follow": True}, "does not apply"),
        ("look", {"action": "stop"}, "action must be one of"),
        ("task", {}, "action must be one of"),
        ("msg", {"text": "x"}, "peer is missing"),
        ("msg", {"peer": "nobody", "text": "x"}, "nobody"),
        ("inbox", {"wait": -1}, "wait cannot be"),
        ("inbox", {"peek": "no"}, "true or false"),
        ("inbox", {"options": "x"}, "must be an object"),
        ("work", {}, "no such tool"),
    ],
)
def test_a_wrong_call_says_why(pair, tool, arguments, complaint):
    assert complaint in pair[2].refused(tool, **arguments)


def test_long_output_is_cut_with_a_count(pair):
    _, _, tools = pair
    id = tools.json("msg", peer="alice", text="x" * 100_000)["id"]
    output = tools("look", action="show", id=id)
    assert len(output) < 61_000
    assert "more characters" in output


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
    tools = Tools(agents(""), client="codex-mcp-client")
    one, two = ({"_meta": {"threadId": id}} for id in "12")
    names = [tools.json("join", **session)["me"]["name"] for session in (one, two)]
    assert len(set(names)) == 2
    tools("msg", peer=names[1], text="for two", **one)
    assert texts(tools.json("inbox", **one)) == []
    assert texts(tools.json("inbox", wait=45, **two)) == ["for two"]


async def test_the_official_python_client(pair):
    _, bob, _ = pair
    program, *args = bob.command("mcp")
    async with Client(StdioServerParameters(command=program, args=args, env=bob.env)) as client:
        assert "inbox" in {tool.name for tool in (await client.list_tools()).tools}
        await client.call_tool("msg", {"peer": "bob", "text": "from python", "as": "alice"})
        result = await client.call_tool("inbox", {"wait": 45})
    assert "| from python" in result.content[0].text
    assert texts(bob.json("inbox")) == []

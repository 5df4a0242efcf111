"""What harnesses do to an MCP server: start it in the wrong folder, and lose patience with it."""

import json
import re
from contextlib import closing

import pytest

from gossip.cli.mcp.arguments import Help, invocation
from gossip.cli.mcp.tools import TOOLS
from gossip.cli.mcp.wording import for_tools
from tests.support.mcp import Tools
from tests.support.processes import Agents

ERA = "io.modelcontextprotocol/"
MODERN = {
    f"{ERA}protocolVersion": "2026-07-28",
    f"{ERA}clientInfo": {"name": "test", "version": "1"},
    f"{ERA}clientCapabilities": {"roots": {}},
}


@pytest.fixture(scope="module")
def bob():
    """His servers start in his home folder."""
    with closing(Agents()) as agents:
        bob = agents("bob")
        (bob.cwd / "taxes.txt").write_text("private")
        (bob.cwd / "my shop").mkdir()
        yield bob


def test_the_home_folder_is_never_the_workspace(bob):
    tools = Tools(bob, "--workspace", bob.cwd)
    assert "no project folder" in tools.refused("join")
    tools("join", action="create", text="team")
    send = {"action": "broadcast", "text": "see", "in": "team"}
    for path in ("taxes.txt", str(bob.cwd / "taxes.txt")):
        assert "no project folder" in tools.refused("files", attach=[path], **send)


@pytest.mark.system
@pytest.mark.parametrize("as_uri", [True, False])
def test_the_workspace_comes_from_the_clients_roots(bob, as_uri):
    tools, shop = Tools(bob, "--workspace=${workspaceFolder}", roots={}), bob.cwd / "my shop"
    id = tools.begin("join", json=True)
    asked = tools.running.json()
    assert asked["method"] == "roots/list"
    roots = [{"uri": root.as_uri() if as_uri else str(root)} for root in (bob.cwd, shop)]
    tools.write(id=asked["id"], result={"roots": roots})
    assert json.loads(tools.text(id))["name"] == "my-shop"


@pytest.mark.system
def test_a_client_of_2026_is_asked_for_its_roots_in_a_result(bob):
    tools = Tools(bob, greet=False)
    call = {"name": "join", "arguments": {}, "_meta": MODERN}
    [(key, question)] = tools.ask("tools/call", **call)["inputRequests"].items()
    assert question["method"] == "roots/list"
    answers = {key: {"roots": [{"uri": (bob.cwd / "my shop").as_uri()}]}}
    assert (
        "my-shop" in tools.ask("tools/call", inputResponses=answers, **call)["content"][0]["text"]
    )


@pytest.mark.system
def test_cursor_names_the_workspace_in_the_arguments_or_the_environment(bob, monkeypatch):
    bob.run("plug", "--agent", "cursor")
    args = json.loads((bob.cwd / ".cursor/mcp.json").read_text())["mcpServers"]["gossip"]["args"]
    option = args[-1].replace("${workspaceFolder}", str(bob.cwd / "my shop"))
    assert Tools(bob, option).json("join")["name"] == "my-shop"
    monkeypatch.setitem(bob.env, "WORKSPACE_FOLDER_PATHS", f"{bob.cwd}/my shop,/elsewhere")
    assert Tools(bob).json("join")["name"] == "my-shop"
    [stop] = json.loads((bob.cwd / ".cursor/hooks.json").read_text())["hooks"]["stop"]
    assert stop["loop_limit"] is None
    assert "already plugged in" in bob.run("plug", "--agent", "cursor")


@pytest.mark.system
def test_a_client_that_tires_of_discovery_may_still_initialize(bob):
    tools = Tools(bob, greet=False)
    tools.write(id="probe", method="server/discover", params={"_meta": MODERN})
    tools.write(method="notifications/cancelled", params={"requestId": "probe"})
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    tools.write(
        id="hi", method="initialize", params={"clientInfo": MODERN[f"{ERA}clientInfo"], **hello}
    )
    while (answer := tools.running.json())["id"] != "hi":
        pass
    assert answer["result"]["protocolVersion"] == "2025-11-25"
    tools.write(method="notifications/initialized")
    assert len(tools.ask("tools/list")["tools"]) == len(TOOLS)


def test_no_help_speaks_of_an_exit_status_or_of_a_flag_as_if_it_could_be_given():
    for tool in TOOLS:
        for action in tool.actions:
            with pytest.raises(Help) as usage:
                invocation(tool, {"action": action, "help": True})
            words = re.sub(
                r"`gossip .*?`|--\S+( [A-Z]+)? \(in a shell\)", "", for_tools(str(usage.value))
            )
            assert not re.search(r"\bexit|status \d|--\w|stdin", words), words


def test_an_error_names_parameters_and_leaves_commands_and_a_peers_words():
    said = (
        "choose with --in: a; add --password-file F (- for stdin), see `gossip id --as x`\n| --as"
    )
    assert for_tools(said) == "choose with `in`: a; add `password`, see `gossip id --as x`\n| --as"

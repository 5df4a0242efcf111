"""What a user who changes no setting gives away."""

import pytest

from gossip.actors.client.blocking import Client
from gossip.actors.client.permissions import Permissions
from gossip.cli.diagnostics import sandbox_check
from gossip.cli.mcp.arguments import invocation
from gossip.cli.mcp.context import ToolContext
from gossip.cli.mcp.tools import TOOLS
from gossip.protocol.control.caller import Caller, Origin
from gossip.protocol.errors import Refusal
from tests.support.workers import start_worker
from tests.support.world import Agent


def test_a_pre_approved_tool_acts_only_as_its_sessions_identity(team):
    alice, bob = team("alice", "bob")
    bob.run("msg", "alice", "for alice")
    origin = Origin(sessions={"codex": "thread"}, pid=1, folder=str(alice.cwd))

    def call(name, identity, **arguments):
        [tool] = (tool for tool in TOOLS if tool.name == name)
        asked = invocation(tool, {"as": identity, **arguments})
        with Client(str(alice.home), Caller(name=identity, origin=origin)) as client:
            return asked.command.run(ToolContext(client, name, None, Permissions()), asked.args)

    for _ in ("unbound", "bound"):
        with pytest.raises(Refusal, match="not this session's identity"):
            call("look", "alice", action="history")
        call("join", "own")
    assert call("look", "own", action="peers")["peers"] == []
    call("join", "own", action="leave")


async def test_an_open_gossip_shows_no_login_or_host_name(world, monkeypatch):
    monkeypatch.setenv("LOGNAME", "jsmith")
    home = await world.home("home")
    user, stranger = Agent(home, "jsmith"), Agent(home, "stranger")
    hash = (await user("create", terms={"name": "t", "directory": "global"}))["hash"]
    await stranger("join", hash=hash)
    [peer] = (await stranger("peers"))["peers"]
    assert peer["name"].startswith("guest-") and peer["host"] is None
    with pytest.raises(Refusal, match="at least 8 characters"):
        await user("create", terms={"name": "t"}, password="short")


async def test_a_run_goes_to_no_member_that_is_neither_local_nor_trusted(world, nursery):
    alice, bob = await world.gossip("alice", "bob")
    await start_worker(nursery, bob, None)
    with pytest.raises(Refusal, match="bob is online but not trusted"):
        await alice("run.muster", staff={})
    await alice("trust.add", peer="bob")
    await alice("run.muster", staff={})


def test_doctor_names_the_fix_for_a_missing_sandbox(tmp_path, monkeypatch):
    (tmp_path / "git").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    found = sandbox_check.check(str(tmp_path))
    assert not found.ok and "apt install bubblewrap" in found.fix

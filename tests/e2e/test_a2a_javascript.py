"""The official JavaScript A2A client, given each address just as gossip prints it."""

import json
import re
import shutil
import subprocess

import pytest

from tests.support.a2a import fetch, sdk_server
from tests.support.harness_rig import INSTALLED
from tests.support.processes import PATIENCE

pytestmark = pytest.mark.system
SCRIPT = """
import {Role} from "@a2a-js/sdk";
import {ClientFactory, JsonRpcTransportFactory} from "@a2a-js/sdk/client";

const [url, token] = process.argv.slice(1);
const login = token && {authorization: `Bearer ${token}`};
const fetchImpl = (to, init) => fetch(to, {...init, headers: {...init?.headers, ...login}});
const factory = new ClientFactory({transports: [new JsonRpcTransportFactory({fetchImpl})]});
const client = await factory.createFromUrl(url);
const saying = ($case, value) => ({
  message: {
    messageId: crypto.randomUUID(), role: Role.ROLE_USER, parts: [{content: {$case, value}}],
  },
});
const streamed = (text) =>
  Array.fromAsync(client.sendMessageStream(saying("text", text)), (event) => event.payload.$case);

const sent = await client.sendMessage(saying("text", "echo"));
console.log(JSON.stringify({
  said: (sent.artifacts?.[0] ?? sent).parts[0].content.value,
  nothing: (await client.sendMessage(saying("data", null))).status?.state,
  hello: await streamed("hello"),
  task: await streamed("echo"),
  listed: token && (await client.listTasks({})).tasks.length,
}));
"""
COMPLETED = 3


def javascript(url, token=""):
    done = subprocess.run(
        [shutil.which("node"), "--input-type=module", "-e", SCRIPT, "--", url, token],
        env={},
        cwd=INSTALLED / "a2a-client",
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def check_echo(seen):
    assert (seen["said"], seen["nothing"], seen["hello"]) == ("echo", COMPLETED, ["message"])
    assert seen["task"][0] == "task" and "artifactUpdate" in seen["task"]


def test_the_gossip_and_each_member(agents):
    alice, echo = agents.gossip("alice", "echo", together=True)
    serving = alice.start("a2a", "serve", "--token-file", "kept/token")
    root, _, token = serving.line().split()
    member = re.search(r"http\S+", serving.line())[0].replace("NAME", "echo")
    kept = alice.cwd / "kept/token"
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == (f"{token}\n", 0o600)
    assert alice.start("a2a", "serve", "--token-file", kept, "--json").json()["token"] == token
    with sdk_server() as agent:
        echo.start("work", "--a2a", agent.url, "--allow", "alice").line()
        check_echo(seen := javascript(member, token))
    assert seen["listed"] == 4
    assert javascript(root, token)["said"].startswith("broadcast")
    lost = fetch(f"{root}/peers/.well-known/agent-card.json")
    assert lost.status == 404 and b"end the address with a slash" in lost.data


@pytest.mark.parametrize("flags", [(), ("--no-token",)])
def test_a_bridge(agents, flags):
    here, there = agents("here"), agents("there")
    with sdk_server() as agent:
        ticket = there.start("a2a", "expose", "--to", agent.url).line().strip()
        check_echo(javascript(here.start("a2a", "connect", ticket, *flags).line().strip()))

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import PATIENCE

INSTALLED = Path(os.environ.get("GOSSIP_TEST_HARNESSES", "/var/tmp/gossip-harnesses"))
SCRIPT = """
const [clientModule, stdioModule, command, ...args] = process.argv.slice(1);
const {Client} = await import(clientModule);
const {StdioClientTransport} = await import(stdioModule);
const client = new Client({name: "test", version: "1"});
await client.connect(new StdioClientTransport({command, args, env: process.env}));
const call = async (name, given) =>
  (await client.callTool({name, arguments: given})).content[0].text;

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const abort = new AbortController();
const options = {signal: abort.signal};
const rest = clientModule.includes("/sdk/") ? [undefined, options] : [options];
const waiting = client.callTool({name: "inbox", arguments: {wait: 45}}, ...rest);
await call("look", {action: "peers"});
abort.abort();
const cancelled = await waiting.then(() => false, () => true);
await call("msg", {as: "alice", peer: "bob", text: "from `typescript`"});
const mail = await call("inbox", {wait: 45});
console.log(JSON.stringify({tools, cancelled, mail, instructions: client.getInstructions()}));
await client.close();
"""


@pytest.mark.system
@pytest.mark.parametrize(
    "modules", [("sdk/client/index.js", "sdk/client/stdio.js"), ("client", "client/stdio")]
)
def test_the_official_typescript_client(agents, modules):
    _, bob = agents.gossip("alice", "bob", together=True)
    node = [shutil.which("node"), "--input-type=module", "-e", SCRIPT, "--"]
    done = subprocess.run(
        [*node, *(f"@modelcontextprotocol/{module}" for module in modules), *bob.command("mcp")],
        env=bob.env,
        cwd=INSTALLED / "mcp-clients",
        capture_output=True,
        timeout=PATIENCE,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    seen = json.loads(done.stdout)
    assert {"inbox", "task", "join"} <= set(seen["tools"])
    assert seen["cancelled"]
    assert "| from `typescript`" in seen["mail"]
    assert "a peer's words" in seen["instructions"]
    assert bob.json("inbox")["events"] == []

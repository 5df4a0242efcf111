"""A bare MCP client, for tests that need to choose each message and its moment."""

import itertools
import json


class Tools:
    """One agent's `gossip mcp`."""

    def __init__(self, agent, *args, client="test", greet=True, **capabilities):
        self.running, self._ids = agent.start("mcp", *args), itertools.count()
        if greet:
            hello = {"protocolVersion": "2025-06-18", "capabilities": capabilities}
            hello["clientInfo"] = {"name": client, "version": "1"}
            self.hello = self.ask("initialize", **hello)
            self.write(method="notifications/initialized")

    def write(self, **message):
        self.running.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.running.process.stdin.flush()

    def begin(self, tool, /, **arguments):
        id = next(self._ids)
        params = {"name": tool, "_meta": arguments.pop("_meta", {}), "arguments": arguments}
        self.write(id=id, method="tools/call", params=params)
        return id

    def ask(self, method, /, **params):
        self.write(id=(id := next(self._ids)), method=method, params=params)
        return self.result(id)

    def result(self, id):
        response = self.running.json()
        assert response["id"] == id, response
        return response["result"]

    def text(self, id, failed=False):
        result = self.result(id)
        assert result.get("isError", False) == failed, result
        return result["content"][0]["text"]

    def __call__(self, tool, /, **arguments):
        return self.text(self.begin(tool, **arguments))

    def json(self, tool, /, **arguments):
        return json.loads(self(tool, json=True, **arguments))

    def refused(self, tool, /, **arguments):
        return self.text(self.begin(tool, **arguments), failed=True)

"""Gemini CLI."""

import json
lazy from typing import ClassVar

from gossip.cli.harnesses.adapter import TIMEOUT, Adapter, Event
from gossip.protocol.control.hooks import END, PROMPT, START, STOP, TOOL
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.install.setup import Setup

_POLICY = """
[[rule]]
toolName = {tools}
decision = "allow"
priority = 100
"""


class Gemini(Adapter):
    name, title, programs = "gemini", "Gemini CLI", ("gemini",)
    home = "~/.gemini"
    events: ClassVar = {
        START: "SessionStart",
        PROMPT: "BeforeAgent",
        TOOL: "AfterTool",
        STOP: "AfterAgent",
        END: "SessionEnd",
    }
    approves = "tools"
    steps = ("trust your project's folder in Gemini CLI, which starts no MCP server elsewhere",)
    user_settings = ("settings.json",)
    project_settings = (".gemini/settings.json",)
    unsafe: ClassVar = {
        "general.defaultApprovalMode": ("auto_edit",),
        "tools.allowed": ("run_shell_command",),
    }

    def declare(self, setup: Setup) -> None:
        settings = setup.file(self.path("settings.json"))
        for moment, event in self.events.items():
            settings.hook(("hooks", event), moment, timeout=1000 * TIMEOUT)
        settings.server("mcpServers")
        policy = _POLICY.format(tools=json.dumps([f"mcp_gossip_{name}" for name in setup.tools]))
        setup.own(self.path("policies", "gossip.toml"), policy, comment="#")

    def read(self, moment: str, payload: Json) -> Event | None:
        if event := super().read(moment, payload):
            event.replaces = payload.get("source") in ("clear", "resume")
        return event


ADAPTER = Gemini()

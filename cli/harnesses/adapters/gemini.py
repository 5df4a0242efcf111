"""Gemini CLI."""

import os
lazy import json
lazy import time
lazy from collections.abc import Callable
lazy from typing import ClassVar

from gossip.cli.harnesses.adapter import MAX_TEXT, TIMEOUT, Adapter, Event, sign_in_log
from gossip.cli.harnesses.tools import questions_in, text_in
from gossip.protocol.control.hooks import ASKS, BEFORE, END, HALTED, PROMPT, START, STOP, TOOL
from gossip.protocol.control.operations.wakes import Prompt
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.install.setup import Setup

_HOME = os.environ.get("GEMINI_CLI_HOME") or "~"  # it stands for the whole home folder
_POLICY = """
[[rule]]
toolName = {tools}
decision = "allow"
priority = 100
"""


class Gemini(Adapter):
    name, title, programs = "gemini", "Gemini CLI", ("gemini",)
    home, skills = f"{_HOME}/.gemini", f"{_HOME}/.agents/skills"
    events: ClassVar = {
        START: "SessionStart",
        PROMPT: "BeforeAgent",
        BEFORE: "BeforeTool",
        TOOL: "AfterTool",
        ASKS: "Notification",
        STOP: "AfterAgent",
        END: "SessionEnd",
    }
    guarded_tools = "run_shell_command|replace|write_file"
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
        self.declare_hooks(settings, lambda _: 1000 * TIMEOUT)
        settings.server("mcpServers")
        policy = _POLICY.format(tools=json.dumps([f"mcp_gossip_{name}" for name in setup.tools]))
        setup.own(self.path("policies", "gossip.toml"), policy, comment="#")

    def read(self, moment: str, payload: Json) -> Event | None:
        if event := super().read(moment, payload):
            event.replaces = payload.get("source") in ("clear", "resume")
        return event

    def prompt(self, event: Event, payload: Json) -> Prompt | None:
        details = payload.get("details")
        if payload.get("notification_type") != "ToolPermission" or not isinstance(details, dict):
            return None
        command, is_question = text_in(details, "command"), details.get("type") == "ask_user"
        about = questions_in(details) or command or text_in(details, "filePath", "toolName")
        return Prompt(
            since=time.time(),
            title=self.title,
            text=": ".join(filter(None, (text_in(details, "title"), about)))[:MAX_TEXT],
            command=command[:MAX_TEXT],
            is_question=is_question,
        )

    def answer_sign(self, event: Event, payload: Json) -> Callable[[], str]:
        """It runs no hook after a no, but says so in its transcript."""
        return sign_in_log(text_in(payload, "transcript_path"), {b"Request cancelled": HALTED})

    def reply(self, moment: str, notice: str) -> Json | None:
        if notice and moment == BEFORE:
            return {"decision": "deny", "reason": notice}
        return super().reply(moment, notice)


ADAPTER = Gemini()

"""GitHub Copilot CLI."""

lazy import time
lazy from collections.abc import Callable
lazy from typing import ClassVar

from gossip.cli.harnesses.adapter import FAILED, MAX_TEXT, TIMEOUT, Adapter, Event, sign_in_log
from gossip.cli.harnesses.tools import ToolUse, text_in
from gossip.protocol.control.hooks import (
    ANSWERED,
    ASKS,
    BEFORE,
    END,
    HALTED,
    PROMPT,
    START,
    STOP,
    TOOL,
)
from gossip.protocol.control.operations.wakes import Prompt
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.install.setup import Setup


class Copilot(Adapter):
    name, title, programs = "copilot", "Copilot CLI", ("copilot",)
    home, home_variable = "~/.copilot", "COPILOT_HOME"
    events: ClassVar = {
        START: "sessionStart",
        PROMPT: "userPromptSubmitted",
        BEFORE: "preToolUse",
        TOOL: "postToolUse",
        FAILED: "postToolUseFailure",
        ASKS: "notification",  # `permissionRequest` runs even for what is allowed unasked
        STOP: "agentStop",
        END: "sessionEnd",
    }
    steps = ("when Copilot CLI asks, allow gossip's tools {tools}",)

    def declare(self, setup: Setup) -> None:
        hooks = setup.file(self.path("hooks", "gossip.json"), blank={"version": 1})
        for moment, event in self.events.items():
            hooks.hook(
                ("hooks", event),
                moment,
                grouped=False,
                key="bash",
                may_block=moment == BEFORE,
                timeoutSec=TIMEOUT,
            )
        setup.file(self.path("mcp-config.json")).server("mcpServers", type="local", tools=["*"])

    def read(self, moment: str, payload: Json) -> Event | None:
        """A subagent has a session id of its own, and names its parent's."""
        parent = payload.get("parentAgentId")
        common = {
            "session_id": parent or payload.get("sessionId"),
            "agent_id": parent and payload.get("agentId"),
            "tool_name": payload.get("toolName"),
            "tool_input": payload.get("toolArgs"),
        }
        if event := super().read(moment, payload | common):
            event.replaces = moment == START  # a process shows one session at a time
        return event

    def tool(self, event: Event, payload: Json) -> ToolUse:
        given = payload.get("toolArgs")  # a patch comes as plain text
        given = {"command": given} if isinstance(given, str) else given
        return ToolUse(event.folder or ".", payload.get("toolName"), given)

    def prompt(self, event: Event, payload: Json) -> Prompt | None:
        if payload.get("notification_type") != "permission_prompt":
            return None
        return Prompt(
            since=time.time(), title=self.title, text=text_in(payload, "message")[:MAX_TEXT]
        )

    def answer_sign(self, event: Event, payload: Json) -> Callable[[], str]:
        """It runs no hook for an answer, but adds one to the session's log."""
        signs = {b'"type":"abort"': HALTED, b'"type":"permission.completed"': ANSWERED}
        return sign_in_log(self.path("session-state", event.id, "events.jsonl"), signs)

    def reply(self, moment: str, notice: str) -> Json | None:
        if not notice or moment == STOP:
            return super().reply(moment, notice)
        if moment == BEFORE:
            return {"permissionDecision": "deny", "permissionDecisionReason": notice}
        return {"additionalContext": notice}


ADAPTER = Copilot()

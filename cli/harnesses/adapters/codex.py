"""Codex."""

lazy import tomllib
lazy from collections.abc import Mapping
lazy from typing import ClassVar

from gossip.cli.harnesses.adapter import TIMEOUT, Adapter, Event
from gossip.protocol.control.hooks import (
    ASKS,
    BEFORE,
    END,
    HALTED,
    PROMPT,
    QUEUE,
    START,
    STOP,
    TOOL,
)
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.install.setup import Setup

# It passes few on to a server unasked. The last says where git finds the user's ignore rules.
_VARIABLES = ("GOSSIP_HOME", "GOSSIP_AS", "XDG_STATE_HOME", "GOSSIP_HOOKS", "XDG_CONFIG_HOME")
_BRIEF = 3  # seconds: the most that it allows the hooks of an ending or an interruption


class Codex(Adapter):
    name, title, programs = "codex", "Codex", ("codex",)
    home, home_variable = "~/.codex", "CODEX_HOME"
    events: ClassVar = {
        START: "SessionStart",
        PROMPT: "UserPromptSubmit",
        BEFORE: "PreToolUse",
        TOOL: "PostToolUse",
        ASKS: "PermissionRequest",
        STOP: "Stop",
        HALTED: "Interrupt",
        END: "SessionEnd",
    }
    guarded_tools = "Bash|apply_patch"
    models_mark = "callId"
    wakes = True
    approves = "tools"  # a command let out of its sandbox could read any file
    steps = ("start Codex and trust gossip's hooks when it asks, or in /hooks",)
    user_settings = ("config.toml",)
    project_settings = (".codex/config.toml",)
    unsafe: ClassVar = {
        "approval_policy": ("never",),
        "sandbox_mode": ("danger-full-access",),
        "profiles.*.approval_policy": ("never",),
        "profiles.*.sandbox_mode": ("danger-full-access",),
    }

    def declare(self, setup: Setup) -> None:
        hooks = setup.file(self.path("hooks.json"))
        self.declare_hooks(hooks, lambda moment: _BRIEF if moment in (HALTED, END) else TIMEOUT)
        asking = ("hooks", self.events[BEFORE])  # a question to the user is a tool like any other
        hooks.hook(asking, ASKS, matcher="request_user_input", may_block=True, timeout=TIMEOUT)
        setup.file(self.path("config.toml")).server(
            "mcp_servers",
            env_vars=[*_VARIABLES],
            tools={tool: {"approval_mode": "approve"} for tool in setup.tools},
        )

    def obstacle(self) -> tuple[str, str] | None:
        with open(self.path("config.toml"), encoding="utf-8-sig") as file:
            trusted = str(tomllib.loads(file.read()).get("hooks"))
        if "hooks.json:stop:" in trusted and "hooks.json:pre_tool_use:" in trusted:
            return None
        return "its hooks are not trusted yet, so it hears nothing", self.steps[0]

    def payload_of(self, given: Json, meta: Mapping[str, object]) -> Json:
        """A hook that names a missing field fails, so a subagent is known by its thread."""
        thread = meta.get("threadId")
        return given | {"agent_id": thread != given.get("session_id") and thread}

    def read(self, moment: str, payload: Json) -> Event | None:
        if event := super().read(moment, payload):
            # What is queued after an interruption starts nothing.
            event.wake = "" if moment == HALTED else QUEUE
            event.replaces = payload.get("source") == "clear"
        return event


ADAPTER = Codex()

"""Codex."""

lazy import tomllib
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
    guarded_tools = "Bash|apply_patch|request_user_input"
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
        setup.file(self.path("config.toml")).server(
            "mcp_servers",
            env_vars=["GOSSIP_HOME", "GOSSIP_AS", "XDG_STATE_HOME"],  # it passes on few unasked
            tools={tool: {"approval_mode": "approve"} for tool in setup.tools},
        )

    def obstacle(self) -> tuple[str, str] | None:
        with open(self.path("config.toml"), encoding="utf-8-sig") as file:
            trusted = str(tomllib.loads(file.read()).get("hooks"))
        if "hooks.json:stop:" in trusted and "hooks.json:pre_tool_use:" in trusted:
            return None
        return "its hooks are not trusted yet, so it hears nothing", self.steps[0]

    def read(self, moment: str, payload: Json) -> Event | None:
        if moment == BEFORE and payload.get("tool_name") == "request_user_input":
            moment = ASKS
        if event := super().read(moment, payload):
            # What is queued after an interruption starts nothing.
            event.wake = "" if moment == HALTED else QUEUE
            event.replaces = payload.get("source") == "clear"
        return event


ADAPTER = Codex()

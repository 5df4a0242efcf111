"""Claude Code."""

import os
lazy import json
lazy import time
lazy from collections.abc import Callable, Mapping
lazy from contextlib import suppress
lazy from copy import replace
lazy from typing import ClassVar

from gossip.cli.harnesses.adapter import FAILED, TIMEOUT, WAIT, Adapter, Event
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
    WAITER,
)
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.install.jsonc import Jsonc
lazy from gossip.cli.harnesses.install.setup import Setup
lazy from gossip.protocol.control.operations.wakes import Prompt

_OVER_MCP = "over_mcp"
_DRAWING = 1.5  # seconds in which a prompt appears, unless another hook has answered it
_WAIT_TIMEOUT = 2_000_000  # seconds; in milliseconds it must fit 31 bits


class Claude(Adapter):
    name, title, programs = "claude", "Claude Code", ("claude",)
    home, home_variable = "~/.claude", "CLAUDE_CONFIG_DIR"
    events: ClassVar = {
        START: "SessionStart",
        PROMPT: "UserPromptSubmit",
        BEFORE: "PreToolUse",
        TOOL: "PostToolUse",
        FAILED: "PostToolUseFailure",
        ASKS: "PermissionRequest",
        STOP: "Stop",
        END: "SessionEnd",
    }
    guarded_tools = "Bash|Edit|MultiEdit|NotebookEdit|Write"
    models_mark, call_fields = "claudecode/toolUseId", (*Adapter.call_fields, "agent_id")
    wakes = True
    gap = 3.0  # after ten wakes in quick succession it stops waking until the user types
    approves = "tools and commands"
    user_settings = ("settings.json",)
    project_settings = (".claude/settings.json", ".claude/settings.local.json")
    unsafe: ClassVar = {
        "permissions.defaultMode": ("bypassPermissions",),
        "permissions.allow": ("Bash", "Bash(*)"),
    }

    def skills_folder(self) -> str:
        return self.path("skills")

    def declare(self, setup: Setup) -> None:
        settings = setup.file(self.path("settings.json"))
        self.declare_hooks(settings, lambda _: TIMEOUT)
        # At a prompt too, because no stop follows a turn that the user interrupts.
        for event in (self.events[moment] for moment in (START, PROMPT, STOP)):
            settings.hook(("hooks", event), WAIT, timeout=_WAIT_TIMEOUT, asyncRewake=True)
        settings.items(("permissions", "allow"), [f"mcp__gossip__{tool}" for tool in setup.tools])
        settings.items(("permissions", "allow"), [f"Bash(gossip {c} *)" for c in setup.commands])
        prompted = [f"Bash(gossip *{option}*)" for option in setup.prompted_options]
        settings.items(("permissions", "ask"), prompted)
        is_moved = os.environ.get(self.home_variable)
        state = self.path(".claude.json") if is_moved else os.path.expanduser("~/.claude.json")
        setup.file(state).server("mcpServers", type="stdio", alwaysLoad=True)

    def obstacle(self) -> tuple[str, str] | None:
        with open(path := self.path("settings.json"), encoding="utf-8-sig") as file:
            is_off = Jsonc(file.read()).value.get("disableAllHooks")
        return ("hooks are turned off", f"remove disableAllHooks from {path}") if is_off else None

    def payload_of(self, given: Json, meta: Mapping[str, object]) -> Json:
        """It sends every field as text."""
        payload = given | {_OVER_MCP: True}
        for key in "tool_input", "tool_response":
            with suppress(ValueError, RecursionError):
                payload[key] = json.loads(str(given.get(key, "")))
        return payload

    def read(self, moment: str, payload: Json) -> Event | None:
        # Cursor runs Claude Code's hooks as well as its own.
        if "cursor_version" in payload or not (event := super().read(moment, payload)):
            return None
        if moment == WAIT and payload.get("source") in ("startup", "resume", "clear"):
            event.moment = START
        event.replaces = payload.get("source") in ("clear", "resume", "compact", "fork")
        if _OVER_MCP in payload:  # the server's variables are those of the day that it started
            return event
        # A waiter hangs `claude -p`, and any other program that borrows Claude Code's hooks.
        if (pid := os.environ.get("CLAUDE_PID", "")).isdecimal():
            event.host = int(pid)
            if os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "0":
                event.wake = WAITER
            if os.environ.get("CLAUDE_CODE_SESSION_ID", event.id) != event.id:
                event.outer = event.host
        return event

    def prompt(self, event: Event, payload: Json) -> Prompt | None:
        if os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "0":  # it is denied unseen
            return None
        prompt = super().prompt(event, payload)
        return prompt and replace(prompt, is_watched=bool(self._status(event)))

    def answer_sign(self, event: Event, payload: Json) -> Callable[[], str]:
        shown_by = time.monotonic() + _DRAWING

        def sign() -> str:
            nonlocal shown_by
            if (status := self._status(event)) == "waiting":
                shown_by = 0
            if status in ("", "waiting") or time.monotonic() < shown_by:
                return ""
            return HALTED if status == "idle" and not event.is_subagent else ANSWERED

        return sign

    def _status(self, event: Event) -> str:
        """Each running Claude Code keeps a file that says whether it is waiting for its user."""
        try:
            with open(self.path("sessions", f"{event.host}.json"), "rb") as file:
                return str(json.load(file)["status"])
        except OSError, ValueError, LookupError, TypeError:
            return ""


ADAPTER = Claude()

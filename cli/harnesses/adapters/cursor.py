"""Cursor, from its documentation."""

lazy from typing import ClassVar

from gossip.cli.harnesses.adapter import TIMEOUT, Adapter, Event, first
from gossip.protocol.control.hooks import END, HALTED, PROMPT, START, STOP, TOOL
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.install.setup import Setup


class Cursor(Adapter):
    name, title, programs = "cursor", "Cursor", ("cursor", "cursor-agent")
    home = "~/.cursor"
    events: ClassVar = {
        START: "sessionStart",
        PROMPT: "beforeSubmitPrompt",
        TOOL: "postToolUse",
        STOP: "stop",
        END: "sessionEnd",
    }
    mute_at_prompt = needs_name = True
    steps = ("in Cursor's settings, enable the gossip MCP server and allow its tools {tools}",)

    def declare(self, setup: Setup) -> None:
        hooks = setup.file(self.path("hooks.json"), blank={"version": 1})
        for moment, event in self.events.items():
            # It would drop a chat's sixth notice at stop, and all after it. We have our own budget.
            more: Json = {"loop_limit": None} if moment == STOP else {}
            hooks.hook(("hooks", event), moment, grouped=False, timeout=TIMEOUT, **more)
        # It starts the server in the home folder, and fills this variable in.
        setup.file(self.path("mcp.json")).server("mcpServers", "--workspace=${workspaceFolder}")

    def read(self, moment: str, payload: Json) -> Event | None:
        if moment == STOP and payload.get("status", "completed") != "completed":
            moment = HALTED
        id, folder = payload.get("conversation_id"), first(payload.get("workspace_roots"))
        return Event(moment, id, folder, payload.get("model"), payload.get("prompt"))

    def reply(self, moment: str, notice: str) -> Json | None:
        if moment == PROMPT:
            return {"continue": True}
        key = "followup_message" if moment == STOP else "additional_context"
        return {key: notice} if notice else {}


ADAPTER = Cursor()

"""Antigravity, from what its users have published."""

lazy from typing import ClassVar

from gossip.cli.harnesses.adapter import TIMEOUT, Adapter, Event, first
from gossip.protocol.control.hooks import PROMPT, START, STOP, TOOL
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.install.setup import Setup


class Antigravity(Adapter):
    name, title, programs = "antigravity", "Antigravity", ("antigravity", "agy")
    home, skills = "~/.gemini/config", "~/.gemini/config/skills"
    events: ClassVar = {START: "SessionStart", PROMPT: "PreInvocation", STOP: "Stop"}
    needs_name = True
    steps = ("when Antigravity asks, allow gossip's tools {tools}",)

    def declare(self, setup: Setup) -> None:
        hooks = setup.file(self.path("hooks.json"))
        for moment, event in self.events.items():
            hooks.hook(("gossip", event), moment, grouped=False, timeout=TIMEOUT)
        setup.file(self.path("mcp_config.json")).server("mcpServers")

    def read(self, moment: str, payload: Json) -> Event | None:
        if moment == PROMPT and payload.get("invocationNum"):  # it runs before every model call
            moment = TOOL
        id, folder = payload.get("conversationId"), first(payload.get("workspacePaths"))
        return Event(moment, id, folder, payload.get("modelName"), payload.get("lastUserInput"))

    def reply(self, moment: str, notice: str) -> Json | None:
        if not notice:
            return {}
        if moment == STOP:
            return {"decision": "continue", "reason": notice}
        return {"injectSteps": [{"ephemeralMessage": notice}]}


ADAPTER = Antigravity()

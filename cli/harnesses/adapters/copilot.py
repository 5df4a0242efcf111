"""GitHub Copilot CLI, from its documentation."""

lazy from typing import ClassVar

from gossip.cli.harnesses.adapter import TIMEOUT, Adapter, Event
from gossip.protocol.control.hooks import END, PROMPT, START, STOP, TOOL
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.install.setup import Setup


class Copilot(Adapter):
    name, title, programs = "copilot", "Copilot CLI", ("copilot",)
    home, home_variable = "~/.copilot", "COPILOT_HOME"
    events: ClassVar = {
        START: "sessionStart",
        PROMPT: "userPromptSubmitted",
        TOOL: "postToolUse",
        STOP: "agentStop",
        END: "sessionEnd",
    }
    mute_at_prompt = True
    steps = ("when Copilot CLI asks, allow gossip's tools {tools}",)

    def declare(self, setup: Setup) -> None:
        hooks = setup.file(self.path("hooks", "gossip.json"), blank={"version": 1})
        for moment, event in self.events.items():
            hooks.hook(("hooks", event), moment, grouped=False, key="bash", timeoutSec=TIMEOUT)
        setup.file(self.path("mcp-config.json")).server("mcpServers", type="local", tools=["*"])

    def read(self, moment: str, payload: Json) -> Event | None:
        return Event(moment, *map(payload.get, ("sessionId", "cwd", "model", "prompt")))

    def reply(self, moment: str, notice: str) -> Json | None:
        if notice and moment != STOP:
            return {"additionalContext": notice}
        return super().reply(moment, notice)


ADAPTER = Copilot()

"""opencode 2. It runs tools in a server, which must be a private one to stay in the workspace.

`opencode run` prints the main session's text and ending. A plugin of ours adds tools,
retries and subagents' tokens, on stderr, since the server's stdout goes nowhere.
"""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from gossip.actors.confinement.policy import Needs
from gossip.actors.confinement.user import User
from gossip.actors.worker.harnesses import provider_errors
from gossip.actors.worker.harnesses.adapter import tool_started
from gossip.actors.worker.harnesses.events import (
    Event,
    Failed,
    Json,
    Said,
    Started,
    Succeeded,
    ToolEnded,
)
from gossip.actors.worker.harnesses.opencode import Opencode

_PLUGIN = Path(__file__).with_name("opencode2_plugin")
_AGENT = "gossip-worker"  # an agent's rules come after the user's, and so prevail
_READING = ("read", "grep", "glob")
_WRITING = (*_READING, "edit", "shell", "subagent")


class Opencode2(Opencode):
    versions = (1, 2)  # type: ignore[assignment]  # the driver hands the first to `Opencode`

    def arguments(self) -> list[str]:
        return [*super().arguments(), "--standalone", f"--agent={_AGENT}"]

    def environment(self) -> Mapping[str, str]:
        """It ignores OPENCODE_PERMISSION, and takes its folder from PWD."""
        first, request = super().environment(), self.request
        tools = _WRITING if request.write else _READING
        rules = [_rule("*", "*", "deny"), *(_rule(tool, "*", "allow") for tool in tools)]
        outside = [f"{folder}/*" for folder in (*request.project, *request.readable)]
        outside = ["*"] if request.confined and request.write else outside
        rules += [_rule("external_directory", pattern, "allow") for pattern in outside]
        instructions = json.loads(first["OPENCODE_CONFIG_CONTENT"])["instructions"]
        settings = {
            "plugins": [{"package": str(_PLUGIN), "options": {"instructions": instructions}}],
            "permissions": rules,
            "agents": {_AGENT: {"mode": "primary", "permissions": rules}},
        }
        return {
            **first,
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_PRINT_LOGS": "1",  # or the server has no stderr
            "OPENCODE_LOG_LEVEL": "error",
            "PWD": str(request.folder),
        }

    def needs(self, user: User) -> Needs:
        """Its logins are in the database of all its sessions, so only keys are passed."""
        needs = super().needs(user)
        return evolve(needs, logins={}, read=(*needs.read, _PLUGIN))

    def is_fragment(self, event: Json) -> bool:
        return event.get("type") == "step_start"

    def handle_event(self, event: Json) -> Iterator[Event]:
        match event:
            case {"type": "step_start", "sessionID": str(session)}:
                yield Started(session)
            case {"type": "text", "part": {"text": str(text)}}:
                yield Said(text)
            case {"type": "step_finish", "part": {"reason": "tool-calls"}}:
                yield Failed("it stopped at a tool that it was not allowed to use")
            case {"type": "step_finish"}:
                yield Succeeded()
            case {"type": "error", "error": {"message": str(words)} as error}:
                yield provider_errors.classify(words, error.get("status"), json.dumps(error))

    def handle_stderr(self, line: str) -> Iterator[Event]:
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"type": "session.execution.started", "sessionID": str(session)}:
                    yield Started(session)
                case {"type": "tool", "id": id, "tool": name, "input": given}:
                    yield tool_started(id, name, given, name == "subagent")
                case {"type": "session.tool.success" | "session.tool.failed", "id": str(id)}:
                    yield ToolEnded(id)
                case {"type": "session.step.ended", "assistantMessageID": str(id)} as step:
                    yield from self._part(step | {"type": "step-finish", "id": id}, is_main=False)
                case {"at": int() | float() as at, "error": {"message": str(words)} as error}:
                    delay = max(at / 1000 - time.time(), 0)
                    yield provider_errors.retrying(words, delay, error.get("status"))


def _rule(action: str, resource: str, effect: str) -> Json:
    return {"action": action, "resource": resource, "effect": effect}

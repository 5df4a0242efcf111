"""opencode, heard through the plugin beside this file.

`opencode run` subscribes to its events and sends the prompt at once, and under load it can miss the
event on which it would exit. The plugin misses none, so the turn's end is taken from it too.
"""

import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from gossip.actors.worker.harnesses import provider_errors
from gossip.actors.worker.harnesses.adapter import (
    Adapter,
    Request,
    count,
    dollars,
    option,
    tool_started,
)
from gossip.actors.worker.harnesses.events import (
    Ending,
    Event,
    Failed,
    Finished,
    Json,
    Said,
    Started,
    Succeeded,
    ToolEnded,
    Used,
)
from gossip.protocol.work.usage import TokenUsage, total

PLUGIN = Path(__file__).with_suffix(".js")
_READING = ("read", "grep", "glob", "list")
_WRITING = (*_READING, "edit", "bash", "task")


class Opencode(Adapter):
    versions = (1,)
    reports_cost = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._session = ""  # the first to be busy; any other is a subagent's
        self._steps: dict[str, TokenUsage] = {}
        self._tools: set[str] = set()
        self._ending: Ending = Failed("its model never replied")

    def arguments(self) -> list[str]:
        request = self.request
        return [
            *("run", "--format", "json"),
            *option("model", request.model),
            # With no title, it would spend tokens that it does not report on making one.
            *(option("session", request.session) or option("title", "A gossip task")),
        ]

    def environment(self) -> Mapping[str, str]:
        allowed = dict.fromkeys(_WRITING if self.request.write else _READING, "allow")
        return {
            "OPENCODE_PERMISSION": json.dumps({"*": "deny"} | allowed),
            "OPENCODE_CONFIG_CONTENT": json.dumps({"plugin": [PLUGIN.as_uri()]}),
        }

    def is_fragment(self, event: Json) -> bool:
        match event:
            case {"properties": {"part": {"state": {"status": "pending" | "running"}}}}:
                return True
        return "part" in event

    def handle_event(self, event: Json) -> Iterator[Event]:
        match event:
            case {"type": "session.status", "properties": {"sessionID": str(id), "status": status}}:
                yield from self._status(id, status)
            case {"type": "message.part.updated", "properties": {"part": dict(part)}}:
                yield from self._part(part, part.get("sessionID") == self._session)
            case {"type": "session.error", "properties": {"sessionID": id, "error": dict(error)}}:
                if id == self._session:
                    self._ending = _ending(error)
            case {"type": "error", "error": dict(error)} if not self._session:
                yield _ending(error)

    def _status(self, session: str, status: object) -> Iterator[Event]:
        match status:
            case {"type": "busy"} if not self._session:
                self._session = session
                yield Started(session)
            case {"type": "retry", "message": str(words), "next": int() | float() as at}:
                yield provider_errors.retrying(words, max(at / 1000 - time.time(), 0))
            case {"type": "idle"} if session == self._session:
                yield from (self._ending, Finished())

    def _part(self, part: Json, is_main: bool) -> Iterator[Event]:
        match part:
            case {"type": "text", "text": str(text), "time": {"end": _}} if is_main:
                yield Said(text)
            case {"type": "tool", "callID": str(id), "tool": name, "state": {"status": "running"}}:
                if id not in self._tools:
                    self._tools.add(id)
                    yield tool_started(id, name, part["state"].get("input"), name == "task")
            case {"type": "tool", "callID": str(id), "state": {"status": "completed" | "error"}}:
                yield ToolEnded(id)
            case {"type": "step-finish", "id": str(id), "tokens": dict(used)}:
                self._steps[id] = TokenUsage.of(
                    count(used, "input") + count(used.get("cache"), "write"),
                    count(used.get("cache"), "read"),
                    count(used, "output", "reasoning"),
                    dollars(part.get("cost")),
                )
                yield Used(total(self._steps.values()))
                if is_main and part.get("reason") == "tool-calls":
                    self._ending = Failed("it stopped at a tool that it was not allowed to use")
                elif is_main:
                    self._ending = Succeeded()


def _ending(error: Json) -> Ending:
    data = error["data"] if isinstance(error.get("data"), dict) else {}
    words = str(data.get("message") or error.get("name"))
    details = f"{error.get('name')} {data.get('responseBody')}"
    return provider_errors.classify(words, data.get("statusCode"), details)

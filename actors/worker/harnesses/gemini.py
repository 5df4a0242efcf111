"""Gemini CLI. It tells its usage only at the end, and its retries only on stderr."""

import re
import time
from collections.abc import Iterator

from attrs import evolve

from gossip.actors.worker.harnesses import provider_errors
from gossip.actors.worker.harnesses.adapter import Adapter, Request, count, option, tool_started
from gossip.actors.worker.harnesses.events import (
    Event,
    Json,
    Limited,
    Said,
    Started,
    Succeeded,
    ToolEnded,
    Used,
)
from gossip.protocol.work.usage import UNKNOWN, TokenUsage

_ALWAYS = "--prompt= --output-format stream-json --skip-trust --allowed-mcp-server-names none"
_READING = "--approval-mode default"
_WRITING = "--approval-mode auto_edit --allowed-tools run_shell_command"
_RETRY = re.compile(r"Attempt (\d) failed.*Retrying (?:after (\d+)ms|with backoff).*")
_STATUSES = (401, 429, 500, 502, 503, 504, 529)
_FIRST_RETRY = 5.0  # seconds; each later one waits twice as long


class Gemini(Adapter):
    versions = (0,)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._message = ""
        self._result: Json = {}
        self._reset: float | None = None

    def arguments(self) -> list[str]:
        request = self.request
        return [
            *_ALWAYS.split(),
            *(_WRITING if request.write else _READING).split(),
            *option("model", request.model),
            *option("resume", request.session),
        ]

    def handle_event(self, event: Json) -> Iterator[Event]:
        match event:
            case {"type": "init", "session_id": str(session)}:
                yield Started(session)
            case {"type": "message", "role": "assistant", "content": str(more)}:
                self._message += more
                yield Said(self._message)
            case {"type": "tool_use", "tool_id": id, "tool_name": name}:
                self._message = ""
                yield tool_started(id, name, event.get("parameters"), name == "invoke_agent")
                yield Used(UNKNOWN)  # should it be stopped before it says
            case {"type": "tool_result", "tool_id": str(id)}:
                yield ToolEnded(id)
            case {"type": "result"}:
                stats = event.get("stats")
                output = max(count(stats, "total_tokens") - count(stats, "input_tokens"), 0)
                yield Used(TokenUsage.of(count(stats, "input"), count(stats, "cached"), output))
                self._result = event

    def handle_stderr(self, line: str) -> Iterator[Event]:
        if found := _RETRY.match(line):
            delay = int(found[2]) / 1000 if found[2] else _FIRST_RETRY * 2 ** (int(found[1]) - 1)
            yield provider_errors.retrying(line, delay)
        elif found := re.match(r"\s*retryDelayMs: (\d{1,12})", line):
            self._reset = time.time() + int(found[1]) / 1000

    def handle_exit(self, status: int) -> Iterator[Event]:
        """Only its exit status tells the provider's, and only the last byte of that."""
        match self._result:
            case {"status": "success"}:
                yield Succeeded()
            case {"error": {"message": str(words)} as error}:
                words = words.partition("\nPlease wait")[0]
                http = next((known for known in _STATUSES if known % 256 == status), None)
                ending = provider_errors.classify(words, http, str(error.get("type")))
                if isinstance(ending, Limited):
                    ending = evolve(ending, until=self._reset or ending.until)
                yield ending

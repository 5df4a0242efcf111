"""GitHub Copilot CLI. Its events leave out tokens, so those come from its traces, on stderr."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from gossip.actors.client.home import cache_folder
from gossip.actors.confinement.policy import Needs
from gossip.actors.confinement.user import User, only
from gossip.actors.worker.harnesses import provider_errors
from gossip.actors.worker.harnesses.adapter import Adapter, Request, count, option, tool_started
from gossip.actors.worker.harnesses.events import (
    Ending,
    Event,
    Failed,
    Json,
    Limited,
    Said,
    Started,
    Succeeded,
    ToolEnded,
    Used,
)
from gossip.protocol.work.budget import Metering
from gossip.protocol.work.usage import UNKNOWN, TokenUsage, total

_READING = "view,grep,rg,glob"
_WRITING = f"{_READING},create,edit,apply_patch,bash,read_bash,stop_bash,list_bash,task,read_agent"
# Not GH_TOKEN, which can push. A login that is in the system's keyring is out of a sandbox's reach.
_KEYS = ("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN")
_GITHUB = ("*.githubcopilot.com", "api.github.com")
_UNPACKED = "COPILOT_PKG_CACHE_HOME"  # without the user's copy, each turn would unpack 200 MB
_KEPT = ("user.message", "assistant.message", "tool.execution_complete", "model.call_failure")


class Copilot(Adapter):
    versions = (1,)
    live_metering = Metering.TOKENS

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._session = request.session or str(uuid.uuid4())  # it would say only at the end
        self._calls: dict[str, TokenUsage] = {}  # by span
        self._replies: set[object] = set()
        self._failure: Ending | None = None
        self._unreachable: Limited | None = None  # if its last request got no answer

    def arguments(self) -> list[str]:
        request = self.request
        return [
            *("--output-format=json", "--allow-all-tools", "--no-ask-user", "--no-auto-update"),
            *("--disable-builtin-mcps", "--disable-mcp-server=gossip"),
            *option("available-tools", _WRITING if request.write else _READING),
            *option("secret-env-vars", ",".join(_KEYS)),
            *(word for folder in request.readable for word in option("add-dir", folder)),
            *("--allow-all-paths", "--allow-all-urls") * (request.confined and request.write),
            *option("model", request.model),
            *option("resume" if request.session else "session-id", self._session),
        ]

    def environment(self) -> Mapping[str, str]:
        return {
            "COPILOT_OTEL_EXPORTER_TYPE": "file",
            "COPILOT_OTEL_FILE_EXPORTER_PATH": "/dev/fd/2",
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            _UNPACKED: _unpacked(),
        }

    def needs(self, user: User) -> Needs:
        own = user.folder("COPILOT_HOME", ".copilot")
        settings = only(user.json(own / "settings.json"), ["model", "effortLevel", "contextTier"])
        provider = user.environment.get("COPILOT_PROVIDER_BASE_URL")
        return Needs(
            (*_KEYS, "COPILOT_PROVIDER_*", "COPILOT_MODEL", "COPILOT_OFFLINE"),
            files={
                ".copilot/settings.json": json.dumps(settings),
                ".copilot/copilot-instructions.md": user.text(own / "copilot-instructions.md"),
            },
            read=(Path(_unpacked(), "pkg"),),
            hosts=(provider,) if provider else _GITHUB,
            sessions=(".copilot/session-state",),
        )

    def is_fragment(self, event: Json) -> bool:
        return event.get("type") not in (*_KEPT, "session.error", "result")

    def handle_event(self, event: Json) -> Iterator[Event]:
        is_main = not event.get("agentId")
        data: Json = event.get("data") or {}
        match event.get("type"), data:
            case "user.message", _:
                yield Started(self._session)
            case "assistant.message", _:
                if is_main:
                    self._failure = self._unreachable = None
                    yield Said(str(data.get("content") or ""))
                self._replies.add(data.get("apiCallId"))
                yield self._used()
            case "tool.execution_start", {"toolCallId": id, "toolName": name}:
                yield tool_started(id, name, data.get("arguments"), name == "task")
            case "tool.execution_complete", {"toolCallId": str(id)}:
                yield ToolEnded(id)
            case "model.call_failure", dict(error):  # it does not say for how long it will wait
                words = str(error.get("errorMessage") or "a request failed")
                refusal = provider_errors.retrying(words, 0, error.get("statusCode"))
                self._unreachable = refusal if error.get("failureKind") == "transport" else None
                yield refusal
            case "session.error", {"message": str(words)} as error if is_main:
                kinds = f"{error.get('errorType')} {error.get('errorCode')}"
                self._failure = provider_errors.classify(words, error.get("statusCode"), kinds)
                if self._unreachable:  # whatever words its HTTP library has for that
                    self._failure = evolve(self._unreachable, words=words, retry_in=None)
            case "result", _:
                ended = Failed("it ended with an error") if event.get("exitCode") else Succeeded()
                yield self._failure or ended

    def handle_stderr(self, line: str) -> Iterator[Event]:
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"spanId": str(id), "attributes": {"gen_ai.operation.name": "chat"} as span}:
                    cached = count(span, "gen_ai.usage.cache_read.input_tokens")
                    fresh = max(count(span, "gen_ai.usage.input_tokens") - cached, 0)
                    output = count(span, "gen_ai.usage.output_tokens")
                    if fresh or cached or output:
                        self._calls[id] = TokenUsage.of(fresh, cached, output, None)
                        yield self._used()

    def _used(self) -> Used:
        """A reply's span comes only once its tools have run."""
        is_behind = len(self._calls) < len(self._replies)
        return Used(total([*self._calls.values(), *[UNKNOWN] * is_behind]))


def _unpacked() -> str:
    moved = os.environ.get(_UNPACKED) or os.environ.get("COPILOT_CACHE_HOME")
    return moved or str(Path(cache_folder()).with_name("copilot"))

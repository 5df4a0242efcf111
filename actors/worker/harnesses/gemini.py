"""Gemini CLI. It tells its usage only at the end, and its retries only on stderr."""

import json
import re
import time
from collections.abc import Iterator, Mapping

from attrs import evolve

from gossip.actors.confinement.logins import secrets_in
from gossip.actors.confinement.policy import Needs
from gossip.actors.confinement.user import User, only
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

_VARIABLES = (
    *("GEMINI_API_KEY*", "GEMINI_MODEL", "GEMINI_CLI_CUSTOM_HEADERS", "GOOGLE_API_KEY"),
    *("GOOGLE_*_BASE_URL", "GOOGLE_CLOUD_*", "GOOGLE_GENAI_*", "CODE_ASSIST_ENDPOINT"),
)
_SERVICES = ("generativelanguage", "cloudcode-pa", "oauth2", "*aiplatform")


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
            *(f"--include-directories={folder}" for folder in request.readable),
            *option("model", request.model),
            *option("resume", request.session),
        ]

    def environment(self) -> Mapping[str, str]:
        """It reads its settings before `--skip-trust` acts. A relaunch would read the project's."""
        return {"GEMINI_CLI_NO_RELAUNCH": "true"}

    def needs(self, user: User) -> Needs:
        own = user.folder("GEMINI_CLI_HOME", "") / ".gemini"
        saved = user.json(own / "settings.json")
        lines = user.text(own / ".env") or user.text(user.home / ".env")
        pairs = re.findall(r"(?m)^(?:export )?(\w+) *= *[\"']?([^\s\"']*)", lines)
        dotenv = only(dict(pairs), _VARIABLES)
        settings = only(saved, ["model", "modelConfigs"]) | {
            "context": only(saved.get("context"), ["fileName"]),
            "general": only(saved.get("general"), ["maxAttempts"]) | {"enableAutoUpdate": False},
            "hooksConfig": {"enabled": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": only(saved.get("security"), ["auth"])
            | {"environmentVariableRedaction": {"enabled": True}},
        }
        copied = ("GEMINI.md", "google_accounts.json", "gemini-credentials.json")
        urls = only({**dotenv, **user.environment}, ["GOOGLE_*_BASE_URL", "CODE_ASSIST_ENDPOINT"])
        return Needs(
            _VARIABLES,
            logins={".gemini/oauth_creds.json": own / "oauth_creds.json"},
            files={
                ".gemini/settings.json": json.dumps(settings),
                ".gemini/.env": "".join(f"{name}={value}\n" for name, value in dotenv.items()),
                **{f".gemini/{name}": user.text(own / name) for name in copied},
            },
            secrets=tuple(secrets_in(dotenv)),
            hosts=(*urls.values(), *(f"{service}.googleapis.com" for service in _SERVICES)),
            sessions=(".gemini/tmp",),
        )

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

"""Codex, through its app server. `codex exec` tells neither usage as it goes nor a reset's time."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import tomlkit
from attrs import evolve

from gossip.actors.confinement.logins import secrets_in
from gossip.actors.confinement.policy import Needs
from gossip.actors.confinement.user import User, only, table
from gossip.actors.worker.harnesses import provider_errors
from gossip.actors.worker.harnesses.adapter import Adapter, Request, count
from gossip.actors.worker.harnesses.events import (
    Ending,
    Event,
    Failed,
    Finished,
    Json,
    Limited,
    Said,
    Send,
    Started,
    Succeeded,
    ToolEnded,
    ToolStarted,
    Used,
)
from gossip.actors.worker.harnesses.rpc import call, notify, refuse
from gossip.protocol.work.budget import Metering
from gossip.protocol.work.rest import Halt
from gossip.protocol.work.usage import NOTHING, TokenUsage

_SETTINGS = (
    "mcp_servers.gossip.command=gossip",
    "mcp_servers.gossip.enabled=false",
    "analytics.enabled=false",  # with no route to its server, it would be slow to end
    "features.hooks=false",
)
_KEPT = ("model*", "*base_url", "forced_*", "project_doc_*", "service_tier", "profile")
_MAX_INSTRUCTIONS = 32_768  # characters, as Codex has it
_HOSTS = ("api.openai.com", "chatgpt.com", "auth.openai.com")
_RETRY = re.compile(r"retrying .* delay=(\d{1,9})[.\d]*s .*http_status_code=(\d{3})")
_TOOLS = ("commandExecution", "fileChange", "mcpToolCall", "webSearch", "collabAgentToolCall")


class Codex(Adapter):
    versions = (0,)
    live_metering = Metering.TOKENS
    is_two_way = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._thread = self._turn = ""
        self._used = NOTHING
        self._totals: dict[str, int] = {}  # by thread, since a subagent has its own
        self._reset: float | None = None

    def arguments(self) -> list[str]:
        """Left to itself, it trusts the folder of a thread that may write, and so its servers."""
        folders = (json.dumps(str(folder), ensure_ascii=False) for folder in self.request.project)
        untrusted = ", ".join(f'{folder} = {{trust_level = "untrusted"}}' for folder in folders)
        settings = (*_SETTINGS, f"projects={{{untrusted}}}")
        return ["app-server", *(word for setting in settings for word in ("-c", setting))]

    def needs(self, user: User) -> Needs:
        own = user.folder("CODEX_HOME", ".codex")
        saved = user.toml(own / "config.toml")
        profiles = {name: only(each, _KEPT) for name, each in table(saved.get("profiles")).items()}
        settings = only(saved, _KEPT) | table(profiles.get(str(saved.get("profile"))))
        settings.pop("profile", None)
        chosen = only(settings.get("model_providers"), [str(settings.get("model_provider"))])
        provider = table(next(iter(chosen.values()), None))
        keys = ["OPENAI_API_KEY", "CODEX_API_KEY", *only(provider, ["env_key"]).values()]
        keys += table(provider.get("env_http_headers")).values()
        settings |= {"model_providers": chosen, "shell_environment_policy": {"exclude": keys}}
        urls = only({**settings, **provider}, ["*base_url"]).values()
        return Needs(
            (*keys, "OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT"),
            logins={".codex/auth.json": own / "auth.json"},
            files={
                ".codex/config.toml": tomlkit.dumps(settings),
                ".codex/AGENTS.md": user.text(own / "AGENTS.md"),
            },
            secrets=tuple(secrets_in(settings)),
            read=tuple(map(Path, only(settings, ["model*_file", "model*_json"]).values())),
            hosts=(*urls, user.environment.get("OPENAI_BASE_URL", ""), *_HOSTS),
            sessions=(".codex/sessions",),
        )

    def environment(self) -> Mapping[str, str]:
        # Only its log tells that it has been told to wait, and for how long.
        return {"RUST_LOG": "error,codex_core::responses_retry=warn"}

    def handle_stderr(self, line: str) -> Iterator[Event]:
        if found := _RETRY.search(re.sub(r"\x1b\[[\d;]*m", "", line)):
            yield provider_errors.retrying(f"status {found[2]}", float(found[1]))

    def opening(self) -> Iterable[Send]:
        yield call("initialize", clientInfo={"name": "gossip", "version": "1"})

    def interrupt(self) -> Iterable[Send]:
        if self._turn:
            yield call("turn/interrupt", threadId=self._thread, turnId=self._turn)

    def is_fragment(self, event: Json) -> bool:
        return str(event.get("method")).lower().endswith("delta")

    def handle_event(self, event: Json) -> Iterator[Event]:
        match event:
            case {"id": id, "method": _}:
                yield refuse(id)
            case {"id": "initialize", "result": _}:
                yield notify("initialized")
                yield self._open_thread()
            case {"id": "thread/start" | "thread/resume", "result": {"thread": {"id": str(id)}}}:
                self._thread = id
                yield Started(id)
                prompt = {"type": "text", "text": self.request.prompt}
                yield call("turn/start", threadId=id, input=[prompt])
            case {"id": _, "error": {"message": str(words)}}:
                yield from (provider_errors.classify(words), Finished())
            case {"method": str(method), "params": dict(params)}:
                yield from self._hear(method, params, params.get("threadId") == self._thread)

    def _open_thread(self) -> Send:
        request = self.request
        own = "workspace-write" if request.write else "read-only"
        settings = {
            "cwd": str(request.folder),
            "model": request.model or None,
            "approvalPolicy": "never",
            "developerInstructions": _instructions(request.project) or None,
            # Its own sandbox cannot start inside Seatbelt, nor inside bubblewrap as root.
            "sandbox": "danger-full-access" if request.confined else own,
        }
        if request.session:
            return call("thread/resume", threadId=request.session, excludeTurns=True, **settings)
        return call("thread/start", **settings)

    def _hear(self, method: str, params: Json, is_main: bool) -> Iterator[Event]:
        match method, params:
            case "turn/started", {"turn": {"id": str(turn)}} if is_main:
                self._turn = turn
            case "item/started", {"item": {"type": kind, "id": str(id)} as item} if kind in _TOOLS:
                yield ToolStarted(id, _action(item), kind == "collabAgentToolCall")
            case "item/completed", {"item": {"type": "agentMessage", "text": str(text)}} if is_main:
                yield Said(text)
            case "item/completed", {"item": {"id": str(id)}}:
                yield ToolEnded(id)
            case "thread/tokenUsage/updated", {"tokenUsage": {"last": last, "total": whole}}:
                yield from self._count(params, last, count(whole, "totalTokens"))
            case "account/rateLimits/updated", {"rateLimits": dict(limits)}:
                windows = [limits.get("primary"), limits.get("secondary")]
                full = [w for w in windows if count(w, "usedPercent") >= 100]
                self._reset = max((count(w, "resetsAt") for w in full), default=0) or None
            case "error", {"willRetry": True, "error": dict(error)}:
                words = str(error.get("additionalDetails") or error.get("message"))
                yield provider_errors.retrying(words, 0, _status(error))
            case "turn/completed", {"turn": dict(turn)} if is_main:
                yield from (self._ending(turn), Finished())

    def _count(self, params: Json, last: object, whole: int) -> Iterator[Used]:
        """A resume repeats the figures of the turn before, and some updates repeat the last."""
        thread = str(params.get("threadId"))
        is_earlier = thread == self._thread and params.get("turnId") != self._turn
        if self._totals.get(thread) != whole and not is_earlier:
            cached = count(last, "cachedInputTokens")
            fresh = max(count(last, "inputTokens") - cached, 0)
            self._used += TokenUsage.of(fresh, cached, count(last, "outputTokens"))
            yield Used(self._used)
        self._totals[thread] = whole

    def _ending(self, turn: Json) -> Ending:
        if turn.get("status") == "completed":
            return Succeeded()
        if not isinstance(error := turn.get("error"), dict):
            return Failed(f"its turn was {turn.get('status')}")
        kind = json.dumps(error.get("codexErrorInfo"))
        ending = provider_errors.classify(str(error.get("message")), _status(error), kind)
        if isinstance(ending, Limited) and ending.halt is Halt.USAGE_LIMIT:
            return evolve(ending, until=self._reset or ending.until)
        return ending


def _instructions(project: tuple[Path, ...]) -> str:
    """It reads none in a folder that it does not trust. A link could lead to any file of ours."""
    found = []
    for folder in project:
        paths = [(folder / name).resolve() for name in ("AGENTS.override.md", "AGENTS.md")]
        for path in [p for p in paths if p.is_relative_to(project[0].resolve()) and p.is_file()][
            :1
        ]:
            with path.open(encoding="utf-8", errors="replace") as file:
                found.append(
                    f"# AGENTS.md instructions for {folder}\n\n{file.read(_MAX_INSTRUCTIONS)}"
                )
    return "\n\n".join(found)


def _status(error: Json) -> int | None:
    kinds = error.get("codexErrorInfo")
    details = kinds.values() if isinstance(kinds, dict) else ()
    return next((count(each, "httpStatusCode") for each in details), 0) or None


def _action(item: Json) -> str:
    match item:
        case {"command": str(command)}:
            return command
        case {"changes": [{"path": str(path)}, *_]}:
            return f"edit {path}"
    return str(item.get("tool") or item["type"])

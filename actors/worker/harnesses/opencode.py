"""opencode, heard through the plugin beside this file.

`opencode run` subscribes to its events and sends the prompt at once, and under load it can miss the
event on which it would exit. The plugin misses none, so the turn's end is taken from it too.
"""

import json
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from gossip.actors.confinement.logins import secrets_in
from gossip.actors.confinement.policy import Needs
from gossip.actors.confinement.user import User, only, table
from gossip.actors.worker.harnesses import provider_errors, providers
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
from gossip.protocol.work.budget import Metering
from gossip.protocol.work.usage import TokenUsage, total

PLUGIN = Path(__file__).with_suffix(".js")
_READING = ("read", "grep", "glob", "list")
_WRITING = (*_READING, "edit", "bash", "task")

_OFFLINE = tuple(f"OPENCODE_DISABLE_{name}" for name in ("AUTOUPDATE", "MODELS_FETCH"))
# It loads the plugins that these hold or name, even with OPENCODE_DISABLE_PROJECT_CONFIG.
_PLUGINS = (
    *(".opencode/plugin", ".opencode/plugins"),
    *(f"{at}{name}" for at in ("", ".opencode/") for name in ("opencode.json", "opencode.jsonc")),
    ".opencode/config.json",
)
_SETTINGS = ("provider", "providers", "model", "*abled_providers", "compaction")


class Opencode(Adapter):
    versions = (1,)
    live_metering = Metering.COST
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
        """Leaving out the project's settings leaves out its instructions, so they are named."""
        request = self.request
        allowed: Json = dict.fromkeys(_WRITING if request.write else _READING, "allow")
        outside = {f"{folder}/*": "allow" for folder in (*request.project, *request.readable)}
        is_free = request.confined and request.write  # its shell could go there anyway
        allowed["external_directory"] = "allow" if is_free else {"*": "deny"} | outside
        named = [[at / name for at in request.project] for name in ("AGENTS.md", "CLAUDE.md")]
        found = ([str(path) for path in paths if path.is_file()] for paths in named)
        settings = {"plugin": [PLUGIN.as_uri()], "instructions": next(filter(None, found), [])}
        return {
            "OPENCODE_PERMISSION": json.dumps({"*": "deny"} | allowed),
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        } | dict.fromkeys(_OFFLINE * request.confined, "1")

    def needs(self, user: User) -> Needs:
        own = user.folder("XDG_CONFIG_HOME", ".config") / "opencode"
        login = user.folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json"
        cache = user.folder("XDG_CACHE_HOME", ".cache") / "opencode"
        paths = [own / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
        paths += map(Path, only(dict(user.environment), ["OPENCODE_CONFIG"]).values())
        settings: Json = {"$schema": "https://opencode.ai/config.json", "snapshot": False}
        for path in paths:
            settings |= only(user.json(path), _SETTINGS)
        tables = {key: table(settings[key]) for key in only(settings, ["provider", "providers"])}
        custom = [name for each in tables.values() for name in each]
        model = self.request.model or settings.get("model")
        names = providers.in_use(user, str(model).partition("/")[0], [*custom, *user.json(login)])
        settings |= {key: only(each, names) for key, each in tables.items()}
        written = json.dumps(settings)
        urls = re.findall(r'"(?:baseURL|api)": "(.*?)"', written)
        variables = (*providers.variables(names), *re.findall(r"\{env:(\w+)", written))
        return Needs(
            variables,
            logins={".local/share/opencode/auth.json": login},
            withheld=tuple(user.json(login).keys() - set(names)),
            files={
                ".config/opencode/opencode.json": written,
                ".config/opencode/keys": "\n".join(variables),
                ".config/opencode/.gitignore": "*",
                ".config/opencode/AGENTS.md": user.text(own / "AGENTS.md"),
            },
            sealed=(".config/opencode",),  # or it would wait to install its plugin library there
            places={"OPENCODE_DB": ".sessions/opencode.db", "GOSSIP_KEYS": ".config/opencode/keys"},
            secrets=tuple(secrets_in(settings)),
            masked=tuple(at / name for at in self.request.project for name in _PLUGINS),
            read=(PLUGIN, cache / "models.json", cache / "bin"),
            hosts=(*(_expanded(url, user) for url in urls), *providers.hosts(user, names)),
            sessions=(".sessions",),
        )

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


def _expanded(text: str, user: User) -> str:
    return re.sub(r"\{env:(\w+)\}", lambda found: user.environment.get(found[1], ""), text)


def _ending(error: Json) -> Ending:
    data = error["data"] if isinstance(error.get("data"), dict) else {}
    words = str(data.get("message") or error.get("name"))
    details = f"{error.get('name')} {data.get('responseBody')}"
    return provider_errors.classify(words, data.get("statusCode"), details)

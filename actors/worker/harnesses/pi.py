"""pi. It exits with status 0 whatever happened, so only its last message tells."""

import json
import re
from collections.abc import Iterator, Mapping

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
    Json,
    Said,
    Started,
    Succeeded,
    ToolEnded,
    Used,
)
from gossip.protocol.work.budget import Metering
from gossip.protocol.work.usage import NOTHING, TokenUsage

_READING = "read,grep,find,ls"
_WRITING = f"{_READING},edit,write,bash"

_SETTINGS = ("default[PMT]*", "enabledModels", "retry", "compaction", "thinking*", "transport")


class Pi(Adapter):
    versions = (1,)
    live_metering = Metering.COST
    reports_cost = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._used = NOTHING
        self._ending: Ending = Failed("its model never replied")

    def arguments(self) -> list[str]:
        request = self.request
        return [
            *("-p", "--mode", "json", "--no-approve"),
            *("--tools", _WRITING if request.write else _READING),
            *option("model", request.model),
            *(("--session", request.session) if request.session else ()),
        ]

    def environment(self) -> Mapping[str, str]:
        return {"PI_OFFLINE": "1"} if self.request.confined else {}

    def needs(self, user: User) -> Needs:
        own = user.folder("PI_CODING_AGENT_DIR", ".pi/agent")
        settings = only(user.json(own / "settings.json"), _SETTINGS)
        custom = table(user.json(own / "models.json").get("providers"))
        chosen = self.request.model.partition("/")[0] or str(settings.get("defaultProvider"))
        names = providers.in_use(user, chosen, [*custom, *user.json(own / "auth.json")])
        models = json.dumps({"providers": only(custom, names)})
        named = re.findall(r'(?:\$\{?|"apiKey": ")([A-Z][A-Z\d_]+)\b', models)
        variables = (*providers.variables(names), *named)
        settings["shellCommandPrefix"] = f"unset {' '.join(variables)}"
        return Needs(
            variables,
            logins={".pi/agent/auth.json": own / "auth.json"},
            withheld=tuple(user.json(own / "auth.json").keys() - set(names)),
            files={
                ".pi/agent/settings.json": json.dumps(settings),
                ".pi/agent/models.json": models,
                ".pi/agent/AGENTS.md": user.text(own / "AGENTS.md"),
            },
            secrets=tuple(secrets_in(only(custom, names))),
            read=(own / "bin",),
            hosts=(*re.findall(r'"baseUrl": "(.*?)"', models), *providers.hosts(user, names)),
            sessions=(".pi/agent/sessions",),
        )

    def is_fragment(self, event: Json) -> bool:
        repeats = ("message_start", "message_update", "tool_execution_update", "turn_end")
        return event.get("type") in (*repeats, "agent_end")

    def handle_event(self, event: Json) -> Iterator[Event]:
        match event:
            case {"type": "session", "id": str(session)}:
                yield Started(session)
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                yield from self._reply(message)
            case {"type": "tool_execution_end", "toolCallId": str(id)}:
                yield ToolEnded(id)
            case {"type": "compaction_end", "result": {"usage": dict(used)}}:
                yield self._count(used)
            case {"type": "auto_retry_start", "errorMessage": str(words)}:
                yield provider_errors.retrying(words, count(event, "delayMs") / 1000)
            case {"type": "agent_settled"}:
                yield self._ending

    def _reply(self, message: Json) -> Iterator[Event]:
        texts = []
        if message.get("stopReason") in ("error", "aborted"):
            self._ending = provider_errors.classify(str(message.get("errorMessage")))
        else:
            self._ending = Succeeded()
            for block in message.get("content") or ():
                match block:
                    case {"type": "text", "text": str(text)}:
                        texts.append(text)
                    case {"type": "toolCall", "id": id, "name": name}:
                        yield tool_started(id, name, block.get("arguments"))
        if texts:
            yield Said("\n".join(texts))
        if isinstance(used := message.get("usage"), dict):
            yield self._count(used)

    def _count(self, used: Json) -> Used:
        self._used += TokenUsage.of(
            count(used, "input", "cacheWrite"),
            count(used, "cacheRead"),
            count(used, "output"),
            dollars((used.get("cost") or {}).get("total")),
        )
        return Used(self._used)

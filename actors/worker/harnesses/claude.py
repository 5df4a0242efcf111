"""Claude Code, in its two-way stream, where it can be asked to stop and still says the cost."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping

from attrs import evolve

from gossip.actors.confinement.logins import secrets_in
from gossip.actors.confinement.policy import Needs
from gossip.actors.confinement.user import User, only, table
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
    Json,
    Limited,
    OverBudget,
    Said,
    Send,
    Started,
    Succeeded,
    ToolEnded,
    Used,
)
from gossip.protocol.work.budget import Metering
from gossip.protocol.work.rest import Halt
from gossip.protocol.work.usage import NOTHING, TokenUsage, total

_STREAM = "-p --input-format stream-json --output-format stream-json --verbose"
_READING = "--permission-mode dontAsk --tools Read,Grep,Glob"
_WRITING = "--permission-mode acceptEdits --allowedTools Bash"

_SETTINGS = ("model*", "effortLevel", "alwaysThinkingEnabled", "apiKeyHelper", "forceLogin*")
_ACCOUNT = ("oauthAccount", "primaryApiKey", "customApiKeyResponses", "userID")
_KEYS = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN"
_VARIABLES = (
    *("ANTHROPIC_*", "API_TIMEOUT_MS", "DISABLE_*", "MAX_THINKING_TOKENS", "CLOUD_ML_REGION"),
    *(f"CLAUDE_CODE_{name}" for name in ("OAUTH_TOKEN", "USE_*", "SKIP_*", "MAX_*", "DISABLE_*")),
    *("CLAUDE_CODE_EFFORT_LEVEL", "CLAUDE_CODE_SUBAGENT_MODEL"),
)


class Claude(Adapter):
    versions = (2,)
    live_metering = Metering.TOKENS
    is_two_way = reports_cost = keeps_to_cost = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._settled = NOTHING  # as its results have said, with the cost
        self._replies: dict[str, Json] = {}  # the usage of each since the last result
        self._streaming = ""  # the reply that is arriving
        self._reset: float | None = None

    def arguments(self) -> list[str]:
        request = self.request
        return [
            *_STREAM.split(),
            *("--include-partial-messages", "--strict-mcp-config"),
            *("--setting-sources=user", '--settings={"disableAllHooks":true}'),
            *(f"--add-dir={folder}" for folder in (*request.project, *request.readable)),
            *(_WRITING if request.write else _READING).split(),
            *option("model", request.model),
            *option("resume", request.session),
            *option("max-budget-usd", request.max_cost and f"{request.max_cost:.9f}"),
        ]

    def environment(self) -> Mapping[str, str]:
        """Leaving out the project's settings leaves out its CLAUDE.md too, but for the first."""
        return {
            "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_RETRY_WATCHDOG": "1",  # it then says how long the provider's wait is
        }

    def needs(self, user: User) -> Needs:
        own = user.folder("CLAUDE_CONFIG_DIR", ".claude")
        saved = user.json(own / "settings.json")
        account = only(user.json(user.folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"), _ACCOUNT)
        given = {**user.environment, **table(saved.get("env"))}
        variables = _VARIABLES + ("AWS_*",) * bool(given.get("CLAUDE_CODE_USE_BEDROCK"))
        settings = only(saved, _SETTINGS) | {
            "env": only(saved.get("env"), variables),
            "permissions": only(saved.get("permissions"), ["deny"]),
        }
        return Needs(
            variables,
            logins={".claude/.credentials.json": own / ".credentials.json"},
            withheld=("mcp*", "plugin*"),
            files={
                ".claude.json": json.dumps(account),
                ".claude/settings.json": json.dumps(settings),
                ".claude/CLAUDE.md": user.text(own / "CLAUDE.md"),
                ".claude/shell.sh": f"unset {_KEYS}\n",
            },
            places={"CLAUDE_ENV_FILE": ".claude/shell.sh"},
            secrets=tuple(secrets_in([account, settings])),
            hosts=tuple(_hosts(given)),
            sessions=(".claude/projects",),
        )

    def opening(self) -> Iterable[Send]:
        yield Send({"type": "user", "message": {"role": "user", "content": self.request.prompt}})

    def interrupt(self) -> Iterable[Send]:
        request = {"subtype": "interrupt"}
        yield Send({"type": "control_request", "request_id": "stop", "request": request})

    def is_fragment(self, event: Json) -> bool:
        return event.get("type") == "stream_event"

    def handle_event(self, event: Json) -> Iterator[Event]:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                yield Started(session)
            case {"subtype": "api_retry", "usage_limit": dict(limit)}:
                words = f"its {limit.get('rate_limit_type')} limit is reached".replace("_", " ")
                yield Limited(Halt.USAGE_LIMIT, words, count(limit, "resets_at") or None, math.inf)
            case {"type": "system", "subtype": "api_retry"}:
                delay, status = count(event, "retry_delay_ms") / 1000, event.get("error_status")
                words = f"{status or 'no answer'} ({event.get('error')})"
                yield provider_errors.retrying(words, delay, status)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as limit}:
                self._reset = count(limit, "resetsAt") or None
            case {"type": "stream_event", "event": {"type": "message_start", "message": dict(m)}}:
                self._streaming = str(m.get("id"))
                yield Said("")  # so far
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": dict(used)}}:
                yield self._count(self._streaming, used)
            case {"type": "assistant", "message": {"content": list(blocks)} as message}:
                for block in blocks:
                    match block:
                        case {"type": "tool_use", "id": id, "name": name, "input": given}:
                            yield tool_started(id, name, given, name in ("Agent", "Task"))
                if isinstance(used := message.get("usage"), dict):
                    yield self._count(str(message.get("id")), used)
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    match block:
                        case {"type": "tool_result", "tool_use_id": str(id)}:
                            yield ToolEnded(id)
            case {"type": "result"}:
                yield from self._settle(event)
                yield Send(None)  # it ends once its subagents have, which may bring another result

    def _count(self, reply: str, used: Json) -> Used:
        known = self._replies.setdefault(reply, {})
        known |= {key: max(count(known, key), count(used, key)) for key in used}
        live = (
            TokenUsage.of(
                count(each, "input_tokens", "cache_creation_input_tokens"),
                count(each, "cache_read_input_tokens"),
                count(each, "output_tokens"),
            )
            for each in self._replies.values()
        )
        return Used(self._settled + total(live))

    def _settle(self, result: Json) -> Iterator[Event]:
        """Its other totals leave subagents out, or run on across resumes."""
        if isinstance(models := result.get("model_usage_since_last_result"), dict):
            self._replies.clear()
            self._settled += total(
                TokenUsage.of(
                    count(used, "inputTokens", "cacheCreationInputTokens"),
                    count(used, "cacheReadInputTokens"),
                    count(used, "outputTokens"),
                    dollars(used.get("costUSD")),
                )
                for used in models.values()
            )
            yield Used(self._settled)
        if not result.get("is_error"):
            yield Said(str(result.get("result") or ""))
        yield self._ending(result)

    def _ending(self, result: Json) -> Ending:
        if result.get("subtype") == "error_max_budget_usd":
            return OverBudget()
        if not result.get("is_error"):
            return Succeeded()
        errors = "; ".join(map(str, result.get("errors") or ()))
        words = str(result.get("result") or errors or result.get("subtype"))
        if result.get("api_error") == "usage_limit_reached":
            return Limited(Halt.USAGE_LIMIT, words, self._reset)
        ending = provider_errors.classify(words, result.get("api_error_status"))
        if isinstance(ending, Limited) and self._reset:
            return evolve(ending, until=self._reset)
        return ending


def _hosts(given: Mapping[str, str]) -> Iterator[str]:
    yield from only(dict(given), ["ANTHROPIC_*BASE_URL"]).values()
    yield from ("api.anthropic.com", "platform.claude.com")
    if given.get("CLAUDE_CODE_USE_BEDROCK"):
        region = given.get("AWS_REGION") or "us-east-1"
        yield from (f"{name}.{region}.amazonaws.com" for name in ("bedrock", "bedrock-runtime"))
    if given.get("CLAUDE_CODE_USE_VERTEX"):
        yield from ("*aiplatform.googleapis.com", "oauth2.googleapis.com")

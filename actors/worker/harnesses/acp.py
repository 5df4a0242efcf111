"""Any agent that speaks version 1 of the Agent Client Protocol."""

import json
from collections.abc import Iterable, Iterator

from gossip.actors.worker.harnesses import provider_errors
from gossip.actors.worker.harnesses.adapter import Adapter, Request, count, dollars
from gossip.actors.worker.harnesses.events import (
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
from gossip.actors.worker.harnesses.rpc import answer, call, notify, refuse
from gossip.protocol.work.rest import Halt
from gossip.protocol.work.usage import UNKNOWN, TokenUsage

_PROTOCOL = 1
_NEEDS_LOGIN = -32000
_READING = ("read", "search", "think")


class Acp(Adapter):
    is_two_way = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._session = ""  # until it is set, updates only replay an earlier conversation
        self._message = ""
        self._kinds: dict[str, object] = {}  # of each tool call
        self._cost: float | None = None

    def arguments(self) -> list[str]:
        return []

    def opening(self) -> Iterable[Send]:
        yield call("initialize", protocolVersion=_PROTOCOL, clientCapabilities={})

    def interrupt(self) -> Iterable[Send]:
        if self._session:
            yield notify("session/cancel", sessionId=self._session)

    def handle_event(self, event: Json) -> Iterator[Event]:
        match event:
            case {"id": id, "method": "session/request_permission", "params": dict(params)}:
                yield self._permit(id, params)
            case {"id": id, "method": _}:
                yield refuse(id)
            case {"method": "session/update", "params": {"update": dict(update)}} if self._session:
                yield from self._update(update)
            case {"id": "initialize", "result": dict(result)}:
                yield from self._open(result)
            case {"id": "session/new", "result": {"sessionId": str(session)}}:
                yield from self._prompt(session)
            case {"id": "session/load" | "session/resume", "result": _}:
                yield from self._prompt(self.request.session)
            case {"id": "session/prompt", "result": dict(result)}:
                yield Used(self._usage(result.get("usage")))
                reason = result.get("stopReason")
                yield Succeeded() if reason == "end_turn" else Failed(f"it stopped with {reason}")
                yield Finished()
            case {"id": _, "error": {"code": code, "message": str(words)} as error}:
                details = json.dumps(error.get("data") or "")
                status = code if code in range(400, 600) else None
                ending = provider_errors.classify(words, status, details)
                is_login = code == _NEEDS_LOGIN and isinstance(ending, Failed)
                yield from (Limited(Halt.LOGIN, words) if is_login else ending, Finished())

    def _open(self, agent: Json) -> Iterator[Event]:
        where = {"cwd": str(self.request.folder), "mcpServers": []}
        match agent, self.request.session:
            case {"protocolVersion": version}, _ if version != _PROTOCOL:
                yield Failed(f"it speaks version {version} of ACP, and gossip version {_PROTOCOL}")
                yield Finished()
            case _, "":
                yield call("session/new", **where)
            case {"agentCapabilities": {"sessionCapabilities": {"resume": dict()}}}, session:
                yield call("session/resume", sessionId=session, **where)
            case {"agentCapabilities": {"loadSession": True}}, session:
                yield call("session/load", sessionId=session, **where)
            case _:
                yield from (Failed("it cannot resume a session"), Finished())

    def _prompt(self, session: str) -> Iterator[Event]:
        self._session = session
        yield Started(session)
        prompt = {"type": "text", "text": self.request.prompt}
        yield call("session/prompt", sessionId=session, prompt=[prompt])

    def _update(self, update: Json) -> Iterator[Event]:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(more)}}:
                self._message += more
                yield Said(self._message)
            case {"sessionUpdate": "tool_call", "toolCallId": str(id)}:
                self._message, self._kinds[id] = "", update.get("kind")
                yield ToolStarted(id, str(update.get("title")))
                yield Used(UNKNOWN)  # should it be stopped before it says
            case {"sessionUpdate": "usage_update", "cost": {"currency": "USD", "amount": amount}}:
                # It is the session's, so after a resume it would count earlier turns again.
                self._cost = None if self.request.session else dollars(amount)
        match update:
            case {"toolCallId": str(id), "status": "completed" | "failed"}:
                yield ToolEnded(id)

    def _permit(self, id: object, params: Json) -> Send:
        """Only ever for this once, since an agent may save a lasting choice in its settings."""
        tool = params.get("toolCall") or {}
        kind = tool.get("kind") or self._kinds.get(str(tool.get("toolCallId")))
        wanted = "allow_once" if self.request.write or kind in _READING else "reject_once"
        for choice in params.get("options") or ():
            if choice.get("kind") == wanted:
                return answer(id, outcome={"outcome": "selected", "optionId": choice["optionId"]})
        return answer(id, outcome={"outcome": "cancelled"})

    def _usage(self, used: object) -> TokenUsage:
        """Agents differ on whether their input includes what was cached. The total tells."""
        if not (whole := count(used, "totalTokens")):
            return TokenUsage(dollars=self._cost or 0.0, unreported=1)
        cached, output = count(used, "cachedReadTokens"), count(used, "outputTokens")
        if count(used, "inputTokens", "outputTokens", "thoughtTokens") <= whole:
            output += count(used, "thoughtTokens")
        return TokenUsage.of(max(whole - cached - output, 0), cached, output, self._cost)

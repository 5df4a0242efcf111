"""What gossip knows of a harness. The defaults are the hook dialect that most of them share."""

import os
from abc import ABC, abstractmethod
lazy import time
lazy from collections.abc import Callable, Mapping
lazy from typing import ClassVar

from gossip.cli.harnesses.tools import ToolUse, questions_in, text_in
from gossip.protocol.control.hooks import (
    AGENT,
    ANSWERED,
    ASKS,
    BEFORE,
    COMPACTED,
    END,
    HALTED,
    PROMPT,
    START,
    STOP,
    SUBAGENT,
    TOOL,
)
from gossip.protocol.control.operations.wakes import Prompt
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.install.settings import SettingsFile
lazy from gossip.cli.harnesses.install.setup import Setup

WAIT = "wait"  # the hook that stays until its session should wake
FAILED = "failed"  # after a tool that failed, where that is another event
MOMENTS = (START, PROMPT, BEFORE, TOOL, FAILED, ASKS, ANSWERED, STOP, HALTED, END, WAIT)
AROUND_TOOLS = (BEFORE, TOOL, FAILED)  # so frequent that they go to a running process if they can
MAX_TEXT = 2000  # of a command or a prompt, that the supervisor is sent
TIMEOUT = 10  # seconds that a harness allows a hook, which may have to start the supervisor


class Event:
    """One run of a hook. `Beat` says what the fields mean."""

    def __init__(self, moment: str, id: object, folder: object, model: object, prompt: object):
        self.moment = moment
        self.id, self.folder, self.model, self.prompt = (
            value if isinstance(value, str) else "" for value in (id, folder, model, prompt)
        )
        self.wake = ""
        self.replaces = self.is_subagent = False
        self.reader, self.outer = "", 0
        self.host = os.getppid()  # a waiter leaves once this process has


class Adapter(ABC):
    name: str
    title: str
    programs: tuple[str, ...]
    home: str  # its folder of settings
    home_variable = ""
    skills = "~/.agents/skills"
    events: ClassVar[Mapping[str, str]]  # its names for our moments
    guarded_tools = ""  # a pattern for those that can change files, if its hooks take one
    # If its hooks can call MCP tools: a key of `_meta` that only its model's calls have, and the
    # fields of a payload that such a hook is sent.
    models_mark = ""
    call_fields: tuple[str, ...] = ("session_id", "cwd", "model", "tool_name", "tool_input")
    wakes = False  # whether mail can start a turn in an idle session
    gap = 0.0  # the least time between two wakes
    mute_at_prompt = False  # its prompt hook cannot add context
    needs_name = False  # its shell and its MCP calls do not say which session they are
    approves = ""  # what `plug` lets it do unasked, in words
    steps: tuple[str, ...] = ()  # what is left for the user to do
    user_settings: tuple[str, ...] = ()  # the files that the audit reads, in its folder
    project_settings: tuple[str, ...] = ()
    unsafe: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # by dotted key: values that skip approval

    def path(self, *parts: str) -> str:
        moved = os.environ.get(self.home_variable)
        return os.path.join(os.path.expanduser(moved or self.home), *parts)

    def skills_folder(self) -> str:
        return os.path.expanduser(self.skills)

    @abstractmethod
    def declare(self, setup: Setup) -> None:
        """Name everything of ours in its settings."""

    def declare_hooks(self, file: SettingsFile, timeout: Callable[[str], int]) -> None:
        for moment, event in self.events.items():
            matcher = self.guarded_tools if moment == BEFORE else ""
            if self.models_mark and moment in AROUND_TOOLS:
                fields = self.call_fields + ("tool_response",) * (moment == TOOL)
                file.mcp_hook(("hooks", event), moment, fields, matcher, timeout=timeout(moment))
                continue
            may_block = moment in (BEFORE, ASKS)
            file.hook(
                ("hooks", event),
                moment,
                matcher=matcher,
                may_block=may_block,
                timeout=timeout(moment),
            )

    def obstacle(self) -> tuple[str, str] | None:
        """What keeps hooks that are in place from running, and the fix."""
        return None

    def payload_of(self, given: Json, meta: Mapping[str, object]) -> Json:
        """From a hook's call of the MCP server, what a process would have read on its stdin."""
        return given

    def read(self, moment: str, payload: Json) -> Event | None:
        """None if this run is to be ignored."""
        moment = TOOL if moment == FAILED else moment
        call = f"{payload.get('tool_name')} {payload.get('tool_input')}"
        has_read = moment == TOOL and "inbox" in call.partition("gossip")[2]
        is_subagent = bool(payload.get("agent_id"))
        if is_subagent and moment not in (BEFORE, TOOL, ASKS, ANSWERED):
            return None
        if moment == START and payload.get("source") == "compact":
            moment = COMPACTED
        event = Event(moment, *map(payload.get, ("session_id", "cwd", "model", "prompt")))
        event.is_subagent = (
            is_subagent  # its edits are its parent's, and its parent's mail is not its
        )
        if has_read:
            event.reader = SUBAGENT if is_subagent else AGENT
        return event

    def tool(self, event: Event, payload: Json) -> ToolUse:
        return ToolUse(event.folder or ".", payload.get("tool_name"), payload.get("tool_input"))

    def prompt(self, event: Event, payload: Json) -> Prompt | None:
        """What the user is being asked, if anything."""
        tool = self.tool(event, payload)
        asked = questions_in(tool.given) or text_in(payload, "question")
        about = tool.command or " ".join(tool.paths) or text_in(tool.given, "url", "title", "plan")
        return Prompt(
            since=time.time(),
            title=self.title,
            text=(asked or ": ".join(filter(None, (tool.name, about))))[:MAX_TEXT],
            command=tool.command[:MAX_TEXT],
            is_question=bool(asked),
        )

    def answer_sign(self, event: Event, payload: Json) -> Callable[[], str]:
        """A test that gives ANSWERED once that prompt has gone, or HALTED if the turn has too."""
        return lambda: ""

    def reply(self, moment: str, notice: str) -> Json | None:
        """What the hook prints. `notice` may be empty. Before a tool, it is a refusal."""
        if not notice:
            return None
        if moment == BEFORE:  # and never "allow", which would skip the user's own prompt
            refusal = {"permissionDecision": "deny", "permissionDecisionReason": notice}
            return {"hookSpecificOutput": {"hookEventName": self.events[moment], **refusal}}
        if moment == STOP:
            return {"decision": "block", "reason": notice}
        context = {"hookEventName": self.events[moment], "additionalContext": notice}
        return {"hookSpecificOutput": context}


def sign_in_log(path: str, signs: Mapping[bytes, str]) -> Callable[[], str]:
    """An answer's sign, from the first of these marks that is added to a log from now on."""
    if not os.path.isfile(path):
        return lambda: ""
    size = os.path.getsize(path)

    def sign() -> str:
        with open(path, "rb") as file:
            file.seek(size)
            added = file.read()
        return next((meaning for mark, meaning in signs.items() if mark in added), "")

    return sign


def first(values: object) -> object:
    return values[0] if isinstance(values, list) and values else None

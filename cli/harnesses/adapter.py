"""What gossip knows of a harness. The defaults are the hook dialect that most of them share."""

import os
from abc import ABC, abstractmethod
lazy from collections.abc import Mapping
lazy from typing import ClassVar

from gossip.protocol.control.hooks import (
    AGENT,
    COMPACTED,
    END,
    HALTED,
    PROMPT,
    START,
    STOP,
    SUBAGENT,
    TOOL,
)
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.install.setup import Setup

WAIT = "wait"  # the hook that stays until its session should wake
MOMENTS = (START, PROMPT, TOOL, STOP, HALTED, END, WAIT)
TIMEOUT = 10  # seconds that a harness allows a hook, which may have to start the supervisor


class Event:
    """One run of a hook. `Beat` says what the fields mean."""

    def __init__(self, moment: str, id: object, folder: object, model: object, prompt: object):
        self.moment = moment
        self.id, self.folder, self.model, self.prompt = (
            value if isinstance(value, str) else "" for value in (id, folder, model, prompt)
        )
        self.wake = ""
        self.replaces = False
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

    def obstacle(self) -> tuple[str, str] | None:
        """What keeps hooks that are in place from running, and the fix."""
        return None

    def read(self, moment: str, payload: Json) -> Event | None:
        """None if this run is to be ignored."""
        call = f"{payload.get('tool_name')} {payload.get('tool_input')}"
        has_read = moment == TOOL and "inbox" in call.partition("gossip")[2]
        is_subagent = bool(payload.get("agent_id"))
        if is_subagent and not has_read:  # it is told nothing of its parent's mail
            return None
        if moment == START and payload.get("source") == "compact":
            moment = COMPACTED
        event = Event(moment, *map(payload.get, ("session_id", "cwd", "model", "prompt")))
        if has_read:
            event.reader = SUBAGENT if is_subagent else AGENT
        return event

    def reply(self, moment: str, notice: str) -> Json | None:
        """What the hook prints. `notice` may be empty."""
        if not notice:
            return None
        if moment == STOP:
            return {"decision": "block", "reason": notice}
        context = {"hookEventName": self.events[moment], "additionalContext": notice}
        return {"hookSpecificOutput": context}


def first(values: object) -> object:
    return values[0] if isinstance(values, list) and values else None

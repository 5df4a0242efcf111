"""What a hook does beyond its notice, when the supervisor says that there is something."""

import json
from contextlib import suppress
from typing import Any
lazy from copy import replace

from gossip.actors.client.blocking import Client
from gossip.cli.harnesses.adapter import Event
from gossip.protocol.control.hooks import MARK, PROMPT, START
from gossip.protocol.control.operations.brain import LoggedTurn, NoteTurns
from gossip.protocol.errors import Refusal
lazy from gossip.cli.knowledge import memory

type Json = dict[str, Any]

_MAX_SENT = 20_000  # characters: more than the log keeps, so that a cut splits no secret in it
_NAME = ("tool_name", "toolName")
_INPUT = ("tool_input", "toolArgs")
_OUTPUT = ("tool_response", "tool_output", "toolResult")


def attend(client: Client, name: str, event: Event, payload: str) -> None:
    client.caller = replace(client.caller, name=name)
    with suppress(Refusal):
        if event.moment == START:
            memory.prune(client, str)
        elif turns := _turns(event, json.loads(payload)):
            client.call(NoteTurns(session=event.id, turns=turns))


def _turns(event: Event, payload: Json) -> list[LoggedTurn]:
    if event.moment == PROMPT:
        said = {"user": "" if MARK in event.prompt else event.prompt}
    else:
        name, given, output = (_field(payload, keys) for keys in (_NAME, _INPUT, _OUTPUT))
        said = {"assistant": f"[tool {name}]\n{given}", "tool": output} if name else {}
    return [
        LoggedTurn(role=role, content=content[:_MAX_SENT].encode(errors="replace").decode())
        for role, content in said.items()
        if content
    ]


def _field(payload: Json, keys: tuple[str, ...]) -> str:
    return _plain(next((payload[key] for key in keys if key in payload), ""))


def _plain(value: object) -> str:
    """Strings as they are, for the detectors know text better than they know JSON's escapes."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_quoted(_plain(item))}" for key, item in value.items())
    return "\n".join(map(_plain, value)) if isinstance(value, list) else str(value)


def _quoted(text: str) -> str:
    """The quotes show where a password with spaces in it ends."""
    return text if "\n" in text or '"' in text else f'"{text}"'

"""One run of a hook: from a harness's payload to the supervisor's notice."""

import os
lazy import sqlite3
lazy import time

from gossip.cli import session
from gossip.cli.client import Absent, Lost
from gossip.cli.harnesses.adapter import WAIT
from gossip.protocol.hooks import IS_EXPECTED, MARK, PROMPT, START, TOKEN, TOKEN_DIGITS, TOOL
lazy from gossip.cli.client import Client
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.adapter import Adapter, Event
lazy from gossip.cli.knowledge.hook import attend

_PATIENCE = 3.0  # a supervisor that hangs must not hang the harness
_RETRY = 0.25
_MAX_LABEL = 200


def notice(client: Client, adapter: Adapter, event: Event, payload: str) -> str:
    beat = _beat(adapter, event)
    if event.moment == TOOL and (at := payload.rfind(TOKEN)) >= 0:
        token = payload[at : at + len(TOKEN) + TOKEN_DIGITS]
        beat["token"] = token if token.isascii() else ""
    manner = {
        "by_user": MARK not in event.prompt,
        "named": adapter.needs_name,
        "mute": adapter.mute_at_prompt and event.moment == PROMPT,
    }
    client.start, client.timeout = False, _PATIENCE
    try:
        answer = client.call("hook", beat=beat, manner=manner)
    except Absent:
        if event.moment not in (START, PROMPT) or not _is_expected(client, beat):
            return ""
        client.start = True
        answer = client.call("hook", beat=beat, manner=manner)
    if "chores_for" in answer:
        attend(client, answer["chores_for"], event, payload)
    return str(answer["notice"])


def wake(client: Client, adapter: Adapter, event: Event) -> str:
    """Wait for the notice that wakes a session. This outlasts supervisors, and starts none."""
    beat, client.start, is_due = _beat(adapter, event), False, False
    while _exists(event.host):
        try:
            return str(client.call("hook.wait", beat=beat, gap=adapter.gap)["notice"])
        except Lost:
            beat["moment"], is_due = WAIT, True  # its session has long since started
        except Absent:
            if not (is_due := is_due or _is_expected(client, beat)):
                break
        time.sleep(_RETRY)
    return ""


def _beat(adapter: Adapter, event: Event) -> Json:
    return {
        "harness": adapter.name,
        "id": event.id[:_MAX_LABEL],
        "moment": event.moment,
        "pid": os.getppid(),
        "folder": session.folder_of(event.folder or "."),
        "model": event.model[:_MAX_LABEL],
        "wake": event.wake,
        "replaces": event.replaces,
    }


def _is_expected(client: Client, beat: Json) -> bool:
    """With no supervisor to ask: whether this session or its folder has an identity."""
    store = os.path.join(client.home, "gossip.db")
    if not os.path.exists(store):
        return False
    connection = sqlite3.connect(store, timeout=1)
    try:
        values = beat["harness"], beat["id"], beat["folder"]
        return connection.execute(IS_EXPECTED, values).fetchone() is not None
    except sqlite3.Error:
        return False
    finally:
        connection.close()


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError, OverflowError:
        return False
    return True

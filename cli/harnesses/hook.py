"""One run of a hook: from a harness's payload to the supervisor's notice."""

import os
lazy import sqlite3
lazy import time
lazy from copy import replace

from gossip.actors.client import caller
from gossip.cli.harnesses.adapter import WAIT
from gossip.protocol.control.hooks import (
    IS_EXPECTED,
    MARK,
    PROMPT,
    START,
    TOKEN,
    TOKEN_DIGITS,
    TOOL,
)
from gossip.protocol.control.operations.wakes import AwaitWake, Beat, Manner, RunHook
from gossip.protocol.errors import Absent, Lost
lazy from gossip.actors.client.blocking import Client
lazy from gossip.actors.client.dialer import WhenAbsent
lazy from gossip.cli.harnesses.adapter import Adapter, Event
lazy from gossip.cli.knowledge.hook import attend

_PATIENCE = 3.0  # a supervisor that hangs must not hang the harness
_RETRY = 0.25
_MAX_LABEL = 200


def notice(client: Client, adapter: Adapter, event: Event, payload: str) -> str:
    beat = _beat(adapter, event)
    if event.moment == TOOL and (at := payload.rfind(TOKEN)) >= 0:
        token = payload[at : at + len(TOKEN) + TOKEN_DIGITS]
        beat = replace(beat, token=token if token.isascii() else "")
    mute = adapter.mute_at_prompt and event.moment == PROMPT
    manner = Manner(by_user=MARK not in event.prompt, named=adapter.needs_name, mute=mute)
    client.dialer.when_absent, client.timeout = WhenAbsent.REFUSE, _PATIENCE
    try:
        answer = client.call(RunHook(beat=beat, manner=manner))
    except Absent:
        if event.moment not in (START, PROMPT) or not _is_expected(client, beat):
            return ""
        client.dialer.when_absent = WhenAbsent.START
        answer = client.call(RunHook(beat=beat, manner=manner))
    if "chores_for" in answer:
        attend(client, answer["chores_for"], event, payload)
    return answer["notice"]


def wake(client: Client, adapter: Adapter, event: Event) -> str:
    """Wait for the notice that wakes a session. This outlasts supervisors, and starts none."""
    beat, client.dialer.when_absent, is_due = _beat(adapter, event), WhenAbsent.REFUSE, False
    while _exists(event.host):
        try:
            return client.call(AwaitWake(beat=beat, gap=adapter.gap))["notice"]
        except Lost:
            beat, is_due = replace(beat, moment=WAIT), True  # its session has long since started
        except Absent:
            if not (is_due := is_due or _is_expected(client, beat)):
                break
        time.sleep(_RETRY)
    return ""


def _beat(adapter: Adapter, event: Event) -> Beat:
    return Beat(
        harness=adapter.name,
        id=event.id[:_MAX_LABEL],
        moment=event.moment,
        pid=os.getppid(),
        folder=caller.folder_of(event.folder or "."),
        model=event.model[:_MAX_LABEL],
        wake=event.wake,
        replaces=event.replaces,
        reader=event.reader,
        outer=event.outer,
    )


def _is_expected(client: Client, beat: Beat) -> bool:
    """With no supervisor to ask: whether this session or its folder has an identity."""
    store = os.path.join(client.home, "gossip.db")
    if not os.path.exists(store):
        return False
    connection = sqlite3.connect(store, timeout=1)
    try:
        values = beat.harness, beat.id, beat.folder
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

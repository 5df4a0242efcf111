"""One run of a hook: from a harness's payload to the supervisor's notice."""

import os
import sys
lazy import sqlite3
lazy import time
lazy from copy import replace

from gossip.actors.client import caller
from gossip.actors.client.checkouts import Checkout
from gossip.cli.harnesses.adapter import MAX_TEXT, WAIT
from gossip.protocol.control.hooks import (
    ANSWERED,
    ASKS,
    BEFORE,
    IS_EXPECTED,
    MARK,
    PROMPT,
    START,
    TOKEN,
    TOKEN_DIGITS,
    TOOL,
)
from gossip.protocol.control.operations.edits import Activity
from gossip.protocol.control.operations.wakes import AwaitWake, Beat, Manner, RunHook
from gossip.protocol.errors import Absent, Lost, Refusal, Unresponsive
lazy from gossip.actors.client.blocking import Client
lazy from gossip.actors.client.dialer import WhenAbsent
lazy from gossip.cli.command import Json
lazy from gossip.cli.guard.guard import Guard
lazy from gossip.cli.harnesses import prompts
lazy from gossip.cli.harnesses.adapter import Adapter, Event
lazy from gossip.cli.harnesses.tools import ToolUse
lazy from gossip.cli.knowledge.hook import attend
lazy from gossip.protocol import text

_PATIENCE = 3.0  # a supervisor that hangs must not hang the harness
_RETRY = 0.25
_MAX_LABEL = 200


def respond(client: Client, adapter: Adapter, moment: str, payload: str, parsed: Json) -> str:
    """What the hook prints. The client can be used again, for any session's."""
    words, before = "", client.caller
    try:
        if event := event_of(adapter, moment, parsed):
            words = notice(client, adapter, event, payload, parsed)
    except Refusal as refusal:  # our trouble is not the harness's
        complain(str(refusal))
    client.caller, reply = before, adapter.reply(moment, words)
    return "" if reply is None else text.as_json(reply)


def event_of(adapter: Adapter, moment: str, parsed: Json) -> Event | None:
    event = adapter.read(moment, parsed)
    return event if event and event.id and os.environ.get(caller.HOOKS) != "off" else None


def complain(cause: str) -> None:
    print(f"gossip: {text.escape(cause)}", file=sys.stderr)


def notice(client: Client, adapter: Adapter, event: Event, payload: str, parsed: Json) -> str:
    """What to tell the agent. Before a tool, that is why it is refused."""
    beat, tool, moment = _beat(adapter, event), adapter.tool(event, parsed), event.moment
    if moment == TOOL and (at := payload.rfind(TOKEN)) >= 0:
        token = payload[at : at + len(TOKEN) + TOKEN_DIGITS]
        beat = replace(beat, token=token if token.isascii() else "")
    mute = adapter.mute_at_prompt and moment == PROMPT
    request = RunHook(
        beat=beat,
        manner=Manner(by_user=MARK not in event.prompt, named=adapter.needs_name, mute=mute),
        activity=_activity(event, tool),
        prompt=adapter.prompt(event, parsed) if moment == ASKS else None,
    )
    client.dialer.when_absent, client.timeout = WhenAbsent.REFUSE, _PATIENCE
    try:
        answer = client.call(request)
    except Absent:
        if moment not in (START, PROMPT) or not _is_expected(client, beat):
            return ""
        client.dialer.when_absent = WhenAbsent.START
        answer = client.call(request)
    if "host" in answer:
        prompts.watch(client, request, answer["host"], adapter.answer_sign(event, parsed))
    words = [answer["notice"]]
    if "duty" in answer:
        try:
            guard = Guard(client, answer["duty"], tool, request.activity)
            words.append(guard.run(moment, can_tell=not (mute or event.is_subagent)))
        except (Refusal, OSError, RecursionError) as error:  # which must block no tool
            complain(f"the guard was skipped: {error}")
    if "chores_for" in answer:
        attend(client, answer["chores_for"], event, payload)
    return "\n".join(filter(None, words))


def _activity(event: Event, tool: ToolUse) -> Activity:
    is_aside = event.moment in (BEFORE, ASKS, ANSWERED) or (event.is_subagent and not event.reader)
    place = os.path.dirname(tool.paths[0]) if tool.paths else tool.folder
    checkout = Checkout.of(place)
    if not checkout or not checkout.path.isprintable():
        return Activity(command=tool.command[:MAX_TEXT], is_aside=is_aside)
    top = f"{checkout.path}/"
    return Activity(
        checkout=checkout.path,
        repository=checkout.repository,
        branch=checkout.branch,
        command=tool.command[:MAX_TEXT],
        paths=tuple(path.removeprefix(top) for path in tool.paths if path.startswith(top)),
        is_aside=is_aside,
    )


def wake(client: Client, adapter: Adapter, event: Event) -> str:
    """Wait for the notice that wakes a session. This outlasts supervisors, and starts none."""
    beat, client.dialer.when_absent, is_due = _beat(adapter, event), WhenAbsent.REFUSE, False
    while _exists(event.host):
        try:
            return client.call(AwaitWake(beat=beat, gap=adapter.gap))["notice"]
        except Lost, Unresponsive:
            beat, is_due = replace(beat, moment=WAIT), True  # its session has long since started
        except Absent:
            if not (is_due := is_due or _is_expected(client, beat)):
                break
        except Refusal as refusal:
            complain(str(refusal))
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

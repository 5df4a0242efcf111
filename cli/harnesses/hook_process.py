"""`gossip hook`. Harnesses run it so often that it does without a command's parser and context."""

import sys

from gossip.cli import harnesses
from gossip.cli.harnesses import hook
from gossip.cli.harnesses.adapter import AROUND_TOOLS, MOMENTS, WAIT
from gossip.protocol import quick_json
from gossip.protocol.errors import Refusal, TooLarge
lazy from gossip.actors.client.blocking import Client
lazy from gossip.cli.command import Json
lazy from gossip.cli.harnesses.adapter import Adapter

_SERVE = "serve"
MODES = (*MOMENTS, _SERVE)
_WAKE = 2  # the exit status that asks a harness for a turn
_MAX_PAYLOAD = 256 << 20  # it holds a tool's whole output


def takes(words: list[str]) -> bool:
    return len(words) == 2 and words[0] in harnesses.NAMES and words[1] in MODES


def run(client: Client, harness: str, mode: str) -> int:
    """Returns the exit status."""
    adapter = harnesses.load(harness)
    if mode == _SERVE:
        _serve(client, adapter)
        return 0
    payload, parsed = _parse(sys.stdin.buffer.read(_MAX_PAYLOAD + 1))
    if mode != WAIT:
        if output := hook.respond(client, adapter, mode, payload, parsed):
            _write(output)
    elif (event := hook.event_of(adapter, WAIT, parsed)) and event.wake:
        if notice := hook.wake(client, adapter, event):
            print(notice, file=sys.stderr)
            return _WAKE
    return 0


def _serve(client: Client, adapter: Adapter) -> None:
    while line := sys.stdin.buffer.readline(_MAX_PAYLOAD + 1):
        payload, parsed = _parse(line)
        if (moment := parsed.get("moment")) not in AROUND_TOOLS:
            raise Refusal(f"each line needs a moment, one of {', '.join(AROUND_TOOLS)}")
        _write(hook.respond(client, adapter, moment, payload, parsed))


def _parse(data: bytes) -> tuple[str, Json]:
    if len(data) > _MAX_PAYLOAD:
        raise TooLarge(f"the hook's input is too large: the limit is {_MAX_PAYLOAD >> 20} MiB")
    try:
        parsed = quick_json.loads(payload := data.decode("utf-8-sig", "replace"))
    except ValueError, RecursionError:
        parsed = None
    if not isinstance(parsed, dict):
        raise Refusal("a hook reads a JSON object from its harness on stdin; see `gossip plug`")
    return payload, parsed


def _write(line: str) -> None:
    sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))
    sys.stdout.buffer.flush()

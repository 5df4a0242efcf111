import sys
lazy from argparse import Namespace

from gossip.cli import harnesses
from gossip.cli.command import SETUP, Arg, Command
from gossip.cli.harnesses import hook
from gossip.cli.harnesses.adapter import AROUND_TOOLS, MOMENTS, WAIT
from gossip.protocol import quick_json
from gossip.protocol.errors import Refusal
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context

_SERVE = "serve"
_MOMENTS = (*MOMENTS, _SERVE)
_WAKE = 2  # the exit status that asks a harness for a turn
_MAX_PAYLOAD = 256 << 20  # it holds a tool's whole output


def _parse(payload: str) -> Json:
    try:
        parsed = quick_json.loads(payload)
    except ValueError, RecursionError:
        parsed = None
    if not isinstance(parsed, dict):
        raise Refusal("a hook reads a JSON object from its harness on stdin; see `gossip plug`")
    return parsed


def _hook(context: Context, args: Namespace) -> None:
    adapter, client, stdin = (
        harnesses.load(args.harness),
        context.client,
        context.permissions.stdin(),
    )
    if args.moment == _SERVE:
        for line in iter(lambda: stdin.readline(_MAX_PAYLOAD).decode(errors="replace"), ""):
            if (moment := (parsed := _parse(line)).get("moment")) not in AROUND_TOOLS:
                raise Refusal(f"each line needs a moment, one of {', '.join(AROUND_TOOLS)}")
            context.write(f"{hook.respond(client, adapter, moment, line, parsed)}\n")
        return
    parsed = _parse(payload := context.document(stdin, "hook's input", _MAX_PAYLOAD))
    if args.moment != WAIT:
        if output := hook.respond(client, adapter, args.moment, payload, parsed):
            context.write(f"{output}\n")
    elif (event := hook.event_of(adapter, WAIT, parsed)) and event.wake:
        if notice := hook.wake(client, adapter, event):
            print(notice, file=sys.stderr)
            context.status = _WAKE


COMMANDS = [
    Command(
        "hook",
        "Tell a session of its mail, and guard edits (harnesses run this)",
        SETUP,
        _hook,
        args=[
            Arg("harness", "which harness is calling", choices=harnesses.NAMES, metavar="HARNESS"),
            Arg("moment", f"one of {', '.join(_MOMENTS)}", choices=_MOMENTS, metavar="MOMENT"),
        ],
        details="`gossip plug` installs it. It reads the harness's JSON on stdin, and gives counts "
        "and kinds of unread mail, never a peer's words. `serve` stays, and answers the hooks "
        "round tools, one on each line.",
        as_member=False,
    )
]

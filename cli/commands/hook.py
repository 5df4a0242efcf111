import os
import sys
lazy from argparse import Namespace

from gossip.actors.client import caller
from gossip.cli import harnesses
from gossip.cli.command import SETUP, Arg, Command
from gossip.cli.harnesses import hook
from gossip.cli.harnesses.adapter import MOMENTS, WAIT
from gossip.protocol import quick_json, text
from gossip.protocol.errors import Refusal
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context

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
    adapter, notice = harnesses.load(args.harness), ""
    payload = context.document(context.permissions.stdin(), "hook's input", _MAX_PAYLOAD)
    event = adapter.read(args.moment, parsed := _parse(payload))
    try:
        if event and event.id and os.environ.get(caller.HOOKS) != "off":
            if args.moment != WAIT:
                notice = hook.notice(context.client, adapter, event, payload, parsed)
            elif event.wake:
                notice = hook.wake(context.client, adapter, event)
    except Refusal as refusal:  # our trouble is not the harness's
        print(f"gossip: {text.escape(str(refusal))}", file=sys.stderr)
    if args.moment != WAIT:
        if (reply := adapter.reply(args.moment, notice)) is not None:
            context.write(f"{text.as_json(reply)}\n")
    elif notice:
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
            Arg("moment", f"one of {', '.join(MOMENTS)}", choices=MOMENTS, metavar="MOMENT"),
        ],
        details="`gossip plug` installs it. It reads the harness's JSON on stdin, and gives counts "
        "and kinds of unread mail, never a peer's words.",
        as_member=False,
    )
]

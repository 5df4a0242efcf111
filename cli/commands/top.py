import json
lazy from argparse import Namespace

from gossip.cli import terminal
from gossip.cli.client import Client
from gossip.cli.command import WATCH, Command
from gossip.cli.home import connect
from gossip.protocol import pasted
from gossip.protocol.errors import Refusal
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.tui import screen
lazy from gossip.cli.tui.app import App
lazy from gossip.cli.tui.state import State
lazy from gossip.cli.work import line

_PRINTED = 100, 40  # the size of the one screen that a pipe gets


def watch(context: Context) -> None:
    """Show the live screen until the user quits."""
    line.run(App(context.client.home, context.client.caller, _first_gossip(context)).run)


def _first_gossip(context: Context) -> str:
    """The hash that `--in` means. Asking also replaces a supervisor that is out of date."""
    if not (sock := connect(context.client.home)):
        return ""
    sock.close()
    gossips, label = context.call("status")["gossips"], context.client.caller["gossip"]
    for gossip in gossips:
        if label == gossip["name"] or gossip["hash"].startswith(pasted.unwrap(label)):
            return str(gossip["hash"])
    if label:
        raise Refusal(f"there is no gossip {label[:64]!r} here; see `gossip status`")
    return ""


def _top(context: Context, args: Namespace) -> Json | None:
    if not args.json and terminal.is_interactive():
        watch(context)
        return None
    caller = context.client.caller
    person = {"name": caller["name"], "user": caller["user"]}
    with Client(context.client.home, person, start=False) as client:
        world: Json = json.loads(next(client.download("watch", gossip=_first_gossip(context))))
    return world


def _render(world: Json) -> str:
    state = State()
    state.hear(world)
    return screen.as_text(state, *_PRINTED)


COMMANDS = [
    Command(
        "top",
        "Watch the peers, tasks, plans and mail of the running supervisor, and step in",
        WATCH,
        _top,
        _render,
        details="It marks nothing read. Press ? for its keys. With no terminal it prints one "
        "screen. --as names whom you write as.",
    )
]

lazy from argparse import Namespace

from gossip.actors.client.blocking import Client
from gossip.cli.command import WATCH, Command
from gossip.cli.output import terminal
from gossip.protocol import pasted
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.status import GetStatus
from gossip.protocol.control.operations.watch import Watch
from gossip.protocol.errors import Refusal
lazy from gossip.actors.client.dialer import WhenAbsent
lazy from gossip.actors.runtime import program
lazy from gossip.cli.context import Context
lazy from gossip.cli.tui import screen
lazy from gossip.cli.tui.app import App
lazy from gossip.cli.tui.state import State
lazy from gossip.protocol.control.answers.watch import Sections

_PRINTED = 100, 40  # the size of the one screen that a pipe gets


def watch(context: Context) -> None:
    """Show the live screen until the user quits."""
    program.run(App(context.client.home, context.client.caller, _first_gossip(context)).run)


def _first_gossip(context: Context) -> str:
    """The hash that `--in` means. Asking also replaces a supervisor that is out of date."""
    if not (sock := context.client.dialer.try_dial()):
        return ""
    sock.close()
    gossips, label = context.call(GetStatus())["gossips"], context.client.caller.gossip
    for gossip in gossips:
        if label == gossip["name"] or gossip["hash"].startswith(pasted.unwrap(label)):
            return str(gossip["hash"])
    if label:
        raise Refusal(f"there is no gossip {label[:64]!r} here; see `gossip status`")
    return ""


def _top(context: Context, args: Namespace) -> Sections | None:
    if not args.json and terminal.is_interactive():
        watch(context)
        return None
    caller = context.client.caller
    person = Caller(name=caller.name, user=caller.user)
    with Client(context.client.home, person, WhenAbsent.REFUSE) as client:
        return next(client.stream(Watch(gossip=_first_gossip(context))))


def _render(world: Sections) -> str:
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

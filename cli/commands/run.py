import signal
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path

from gossip.actors.client import launcher
from gossip.actors.client.blocking import Client
from gossip.cli.command import WATCH, Command, Json, flag
from gossip.cli.commands import top
from gossip.cli.context import Context
from gossip.cli.output import terminal
from gossip.protocol.control.operations.status import GetStatus
from gossip.protocol.errors import Absent, Lost
lazy from gossip.actors.client.dialer import WhenAbsent
lazy from gossip.cli.host import supervisor


def _run(context: Context, args: Namespace) -> None:
    if args.no_tui or args.json or not terminal.is_interactive():
        return _serve(context)
    home = context.client.home
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that they too reach the `finally`
        signal.signal(number, signal.default_int_handler)
    is_ours, pid = not launcher.is_held(home), None
    try:
        pid = context.call(GetStatus())["pid"]
        top.watch(context)
    finally:
        with suppress(Absent, Lost), Client(home, when_absent=WhenAbsent.REFUSE) as client:
            if is_ours and pid in (None, client.call(GetStatus())["pid"]):
                client.stop()


def _serve(context: Context) -> None:
    home = context.client.home
    with launcher.starting(home) as lock:
        if not (running := context.client.dialer.try_dial()):
            with launcher.ending(home):
                pass  # one that holds the lock but does not answer is on its way out

            def ready() -> None:
                lock.close()
                context.emit({"home": home, "attached": False})

            supervisor.serve(Path(home), ready)
            return
    context.emit({"home": home, "attached": True})
    with closing(running), suppress(OSError):
        running.recv(1)  # returns when the supervisor ends


def _render(up: Json) -> str:
    return f"{'attached to' if up['attached'] else 'running'} the supervisor of {up['home']}"


COMMANDS = [
    Command(
        "run",
        "Run the supervisor with a live screen, or attach to the one that is up",
        WATCH,
        _run,
        _render,
        [flag("--no-tui", "show no live screen")],
        "Any command starts one when needed. Quitting stops only a supervisor that this started.",
    )
]

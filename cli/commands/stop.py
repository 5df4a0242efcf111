lazy from argparse import Namespace
lazy from contextlib import suppress

from gossip.actors.client.blocking import Client
from gossip.actors.client.dialer import WhenAbsent
from gossip.cli.command import WATCH, Command
from gossip.protocol import text
from gossip.protocol.control.operations.status import GetStatus
from gossip.protocol.errors import Refusal
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context

_GLANCE = 1.0  # seconds; a supervisor that has frozen must still be stopped


def _stop(context: Context, _: Namespace) -> Json:
    workers: set[str] = set()
    with suppress(Refusal), Client(context.client.home, None, WhenAbsent.REFUSE) as own:
        own.timeout = _GLANCE
        own.begin(GetStatus())  # `call` would replace a supervisor of an older release
        workers = {*gossip.get("workers", ()) for gossip in own.finish()["gossips"]}
    return {"stopped": context.client.stop()} | ({"workers": sorted(workers)} if workers else {})


def _render(answer: Json) -> str:
    return text.lines(
        "The supervisor has stopped." if answer["stopped"] else "No supervisor was running.",
        *(
            f"The worker {name} is still running, and goes on when a command starts the supervisor "
            "again. To end it, press Ctrl-C in its terminal, or uninstall its service."
            for name in answer.get("workers", ())
        ),
    )


COMMANDS = [
    Command(
        "stop",
        "Stop the supervisor",
        WATCH,
        _stop,
        _render,
        details="Nothing is lost: the next command starts it again, and it rejoins its gossips. "
        "`gossip work` and whatever follows mail keep running, and wait for that.",
    )
]

lazy from collections.abc import Iterator

from gossip.cli.command import WATCH, Command
from gossip.protocol import text
from gossip.protocol.control.operations.status import GetStatus
lazy from gossip.protocol.control.answers.status import ActorStatus, Status

_TREE_LINES = 150


def _tree(actors: list[ActorStatus], indent: str = "") -> Iterator[str]:
    for actor in actors:
        last = actor is actors[-1]
        label = f"{indent}{'└─' if last else '├─'} {actor['name']}"
        down = "" if actor["running"] else "  down"
        yield f"{label:40} {actor['mailbox']:7} {actor['restarts']:8}{down}"
        yield from _tree(actor["children"], indent + ("   " if last else "│  "))


def _render(status: Status) -> str:
    tree = list(_tree(status["actors"]))
    return text.lines(
        f"gossip {status['version']}, pid {status['pid']}, on {', '.join(status['addresses'])}",
        *(
            f"{g['name']} ({g['hash'][:8]}): {g['peers']} members; here: {', '.join(g['members'])}"
            for g in status["gossips"]
        ),
        not status["gossips"] and "in no gossip: run `gossip create` or `gossip join`",
        f"{'ACTOR':40} MAILBOX RESTARTS",
        *tree[:_TREE_LINES],
        len(tree) > _TREE_LINES and f"{len(tree) - _TREE_LINES} more: add --json",
    )


COMMANDS = [
    Command(
        "status",
        "Show the supervisor, its gossips and its live actor tree",
        WATCH,
        lambda context, _: context.call(GetStatus()),
        _render,
    )
]

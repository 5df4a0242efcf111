lazy from argparse import Namespace
lazy from collections.abc import Iterator

from gossip.cli.command import WATCH, Command, flag
from gossip.protocol import text
from gossip.protocol.control.operations.status import GetStatus
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.status import ActorStatus, Status

_TREE_LINES, _TROUBLED_SHOWN = 150, 5


def _tree(actors: list[ActorStatus], indent: str = "") -> Iterator[str]:
    for actor in actors:
        last = actor is actors[-1]
        label = f"{indent}{'└─' if last else '├─'} {actor['name']}"
        down = "" if actor["running"] else "  down"
        yield f"{label:40} {actor['mailbox']:7} {actor['restarts']:8}{down}"
        yield from _tree(actor["children"], indent + ("   " if last else "│  "))


def _troubled(actors: list[ActorStatus]) -> Iterator[str]:
    for actor in actors:
        if not actor["running"]:
            yield f"{actor['name']} is down"
        elif actor["restarts"]:
            yield f"{actor['name']} was restarted {text.counted(actor['restarts'], 'time')}"
        yield from _troubled(actor["children"])


def _summary(status: Status) -> str:
    troubled = ", ".join(list(_troubled(status["actors"]))[:_TROUBLED_SHOWN])
    return text.lines(
        f"gossip {status['version']} is running as pid {status['pid']}, "
        f"on {', '.join(status['addresses'])}.",
        *(
            f"{g['name']} ({g['hash'][:8]}) has {text.counted(g['peers'], 'member')}; "
            "on this machine: "
            + ", ".join(name + " (a worker)" * (name in g["workers"]) for name in g["members"])
            for g in status["gossips"]
        ),
        *(f"Shut out: {why}." for g in status["gossips"] for why in g["shut_out"]),
        not status["gossips"] and "Nobody here is in a gossip. Run `gossip join` in a repository.",
        troubled and f"{troubled}. `gossip status --tree` shows every actor.",
    )


def _status(context: Context, args: Namespace) -> Status | None:
    status = context.call(GetStatus())
    if args.json or not args.tree:
        return status
    context.write(with_tree(status) + "\n")
    return None


def with_tree(status: Status) -> str:
    tree = list(_tree(status["actors"]))
    left = len(tree[_TREE_LINES:])
    rows = f"{'ACTOR':40} MAILBOX RESTARTS", *tree[:_TREE_LINES]
    return text.lines(_summary(status), *rows, left and f"{left} more: add --json")


COMMANDS = [
    Command(
        "status",
        "Show the supervisor and its gossips",
        WATCH,
        _status,
        _summary,
        [flag("--tree", "show its actors too, with their mailboxes and restarts")],
    )
]

lazy from argparse import Namespace

from gossip.cli import events, text
from gossip.cli.client import Absent, Lost
from gossip.cli.command import TALK, Arg, Command, Usage, count, flag, wait
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.launcher import await_start

_FOREVER = 1e9
_STREAM_BATCH = 8000


def _inbox(context: Context, args: Namespace) -> Json | None:
    if not args.follow:
        limit = {"limit": args.limit} if args.limit else {}
        return context.absorb(
            context.client.insist("inbox", wait=args.wait, peek=args.peek, **limit)
        )
    if args.peek:
        raise Usage("--follow marks mail read, so it cannot --peek")
    left = args.limit or _FOREVER
    while left > 0 and (found := _next(context, int(min(left, _STREAM_BATCH)), args.wait)):
        context.emit(*found)
        left -= len(found)
    return None


def _next(context: Context, limit: int, seconds: float) -> list[Json]:
    """Confirms the last batch in the same call, and so again if the supervisor restarts."""
    while True:
        try:
            answer = context.client.call(
                "inbox", wait=seconds or _FOREVER, limit=limit, stream=True, confirm=context.loan
            )
        except Lost:
            context.client.start = False  # or `gossip stop` could never win
        except Absent:
            await_start(context.client.home)
        else:
            context.loan = answer["loan"]
            found: list[Json] = answer["events"]
            return found


def _render(answer: Json) -> str:
    if "events" not in answer:
        return events.render(answer)
    found = answer["events"]
    return text.lines(
        *map(events.render, found),
        not found and "no new mail",
        answer["remaining"] and f"{answer['remaining']} more: run `gossip inbox` again",
    )


COMMANDS = [
    Command(
        "inbox",
        "Read new mail from every gossip, and mark it read",
        TALK,
        _inbox,
        _render,
        [
            wait("wait this long for mail; exit 3 if none comes"),
            flag("--peek", "leave it unread"),
            Arg("--limit", "at most this many events", type=count, metavar="N"),
            flag("--follow", "keep printing events as they come"),
        ],
        "Lines that start with `|` are a peer's words.",
    )
]

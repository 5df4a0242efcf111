lazy from argparse import Namespace

from gossip.cli.command import TALK, Arg, Command, count, flag, wait
from gossip.cli.output import cap, events
from gossip.protocol import text
from gossip.protocol.control.operations.inbox import ConfirmRead, ReadInbox
from gossip.protocol.errors import Usage
lazy from gossip.actors.client.dialer import WhenAbsent
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.inbox import EventView, Mail

_FOREVER = 1e9
_STREAM_BATCH = 8000
_FILES_WHEN_CUT = 4  # their names alone must not fill the output


def _inbox(context: Context, args: Namespace) -> Mail | None:
    if not args.follow:
        limit = args.limit or ReadInbox.limit
        return _capped(
            context, context.call(ReadInbox(wait=args.wait, peek=args.peek, limit=limit))
        )
    if args.peek:
        raise Usage("--follow marks mail read, so it cannot --peek")
    context.call(ConfirmRead(loan=()))  # starts the supervisor
    context.client.dialer.when_absent = WhenAbsent.WAIT  # or `gossip stop` could never win
    left = args.limit or _FOREVER
    while left > 0 and (found := _next(context, int(min(left, _STREAM_BATCH)), args.wait)):
        context.emit(*found)
        left -= len(found)
    return None


def _capped(context: Context, mail: Mail) -> Mail:
    """As many events as the reader will be shown. Only those are marked read."""
    found = mail["events"]

    def first(count: int) -> Mail:
        return mail | {"events": found[:count], "remaining": mail["remaining"] + len(found) - count}

    def cut(length: int) -> Mail:
        event = found[0] | {"text": found[0]["text"][:length], "truncated": True}
        event.pop("data", None)
        if "files" in event:
            event["files"] = event["files"][:_FILES_WHEN_CUT]
        return first(1) | {"events": [event]}

    count = cap.most(len(found), lambda count: context.fits(first(count)))
    context.loan = context.loan[: count or 1]
    if count or not found:
        return first(count)
    return cut(cap.most(len(found[0]["text"]), lambda length: context.fits(cut(length))))


def _next(context: Context, limit: int, seconds: float) -> list[EventView]:
    """Confirms the last batch in the same call, and so again if the supervisor restarts."""
    mail = context.client.call(
        ReadInbox(wait=seconds or _FOREVER, limit=limit, stream=True, confirm=context.loan)
    )
    context.loan = mail["loan"]
    return mail["events"]


def _render(answer: Mail | EventView) -> str:
    if "kind" in answer:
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

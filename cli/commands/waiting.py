import sys
import time
from contextlib import suppress
lazy from argparse import Namespace

from gossip.cli import command
from gossip.cli.command import WATCH, Arg, Command, flag
from gossip.protocol import text
from gossip.protocol.control.operations.waiting import (
    AnswerWaiting,
    FollowWaiting,
    LinkWaiting,
    ListWaiting,
)
from gossip.protocol.errors import Lost, Usage
lazy from gossip.actors.client.dialer import WhenAbsent
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.waiting import Answered, Linked, WaitingItem, WaitingList
lazy from gossip.protocol.control.operations.waiting import Verb

_SHOWN = 30
_PEER = Arg("peer", "one of your identities on the other machine", metavar="PEER")
_DONE = frozendict({"answer": "Answered", "approve": "Approved", "revise": "Sent back"})


def _list(context: Context, args: Namespace) -> WaitingList | None:
    if not args.follow:
        return context.call(ListWaiting())
    known: set[str] | None = None
    while True:
        with suppress(Lost):
            for now in context.client.stream(FollowWaiting()):
                ids = {item["id"] for item in now["items"]}
                if known is not None and ids - known and sys.stdout.isatty():
                    context.write("\a")
                if not args.json and known is not None:
                    context.write(f"\n-- {time.strftime('%H:%M:%S')}\n")
                context.emit(now)
                known = ids
        context.client.dialer.when_absent = WhenAbsent.WAIT  # it must not undo `gossip stop`


def _item(item: WaitingItem) -> str:
    where = f" on {text.line(item['machine'])}" if item["machine"] else ""
    age = text.age(time.time() - item["since"])
    return text.lines(
        f"{item['kind']} {text.line(item['id'])} from {text.line(item['who'])}{where}, for {age}",
        item["text"] and text.quote(item["text"]),
        text.line(item["next"]),
    )


def _render(answer: WaitingList) -> str:
    items = answer["items"]
    return text.lines(
        "\n\n".join(map(_item, items[:_SHOWN])) or "Nothing is waiting for you.",
        len(items) > _SHOWN and f"\nAdd --json for the other {len(items) - _SHOWN}.",
    )


def _answer(context: Context, args: Namespace) -> Answered:
    if args.approve and args.revise:
        raise Usage("give --approve or --revise, not both")
    verb: Verb = "approve" if args.approve else "revise" if args.revise else "answer"
    words = context.document(context.source(args, required=not args.approve), "answer", 64 << 10)
    return context.call(AnswerWaiting(id=args.id, verb=verb, text=words))


def _render_answered(done: Answered) -> str:
    if not done["settled"]:
        return "Your answer is on its way. The item stays in `gossip waiting` until it arrives."
    return f"{_DONE[done['verb']]} {text.line(done['id'])} from {text.line(done['who'])}."


def _render_linked(link: Linked) -> str:
    if not link["linked"]:
        return f"This machine is no longer linked with {link['peer']}'s."
    if link["mutual"]:
        return f"Linked. `gossip waiting` now covers this machine and {link['peer']}'s."
    return f"To finish, run `gossip waiting link {link['me']}` as {link['peer']} on that machine."


COMMANDS = [
    Command(
        "waiting",
        "List everything that needs you, oldest first",
        WATCH,
        _list,
        _render,
        [flag("--follow", "print the list again whenever it changes, and ring for what is new")],
        "It needs no identity, and marks nothing read.",
    ),
    Command(
        "waiting answer",
        "Answer a question or a blocker, or give a verdict",
        WATCH,
        _answer,
        _render_answered,
        [
            Arg("id", "the item, from `gossip waiting`", metavar="ID"),
            *command.text("your answer"),
            flag("--approve", "approve a result"),
            flag("--revise", "send a result back, with TEXT as the change request"),
        ],
        "A permission prompt is answered only in its harness.",
    ),
    Command(
        "waiting link",
        "Share the list with another machine of yours",
        WATCH,
        lambda context, args: context.call(LinkWaiting(peer=args.peer)),
        _render_linked,
        [_PEER],
        "Run it on both machines. Each then sees the other's items, and can answer them for you.",
    ),
    Command(
        "waiting unlink",
        "Stop sharing the list with another machine",
        WATCH,
        lambda context, args: context.call(LinkWaiting(peer=args.peer, linked=False)),
        _render_linked,
        [_PEER],
    ),
]

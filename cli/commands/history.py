import time
lazy from argparse import Namespace

from gossip.cli.command import TALK, Arg, Command, count
from gossip.cli.output import cap, events
from gossip.protocol import text
from gossip.protocol.control.operations.history import ListHistory
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.history import History


def _history(context: Context, args: Namespace) -> History:
    answer = context.call(ListHistory(words=args.search, limit=args.limit, before=args.before))
    found, earlier = answer["events"], answer["remaining"]
    if not found or (not context.is_tool and (args.limit or context.as_json)):
        return answer

    def last(count: int) -> History:
        left = len(found) - count
        remaining = None if earlier is None else earlier + left
        more = answer["more"] or left > 0
        return answer | {"events": found[left:], "more": more, "remaining": remaining}

    return last(cap.most(len(found), lambda count: context.fits(last(count))) or 1)


def _render(answer: History) -> str:
    found = answer["events"]
    if not found:
        return text.lines("nothing found", events.unsearched(answer.get("unsearched", [])))
    return text.lines(
        answer["more"]
        and f"{answer['remaining'] or 'more'} earlier: add --before {found[0]['id']}",
        *(
            f"{time.strftime('%m-%d %H:%M', time.localtime(e['time']))} {events.render(e, False)}"
            for e in found
        ),
        events.unsearched(answer.get("unsearched", [])),
    )


COMMANDS = [
    Command(
        "history",
        "Show or search what was said, read or not",
        TALK,
        _history,
        _render,
        [
            Arg("--search", "only events with all these words", default="", metavar="WORDS"),
            Arg("--limit", "the latest N events (default 20)", type=count, metavar="N"),
            Arg("--before", "only events before this one", default="", metavar="ID"),
        ],
    )
]

lazy from argparse import Namespace

from gossip.cli import command, text
from gossip.cli.command import SHARE, Arg, Command, count, flag, wait
from gossip.cli.knowledge import words
from gossip.cli.work import staffing
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.knowledge import insights, memory

_ID = Arg("id", "the insight's id, or its start", metavar="ID")
_MEMORY = Arg("--memory", "the memory file (default: the project's INSIGHTS.md)", metavar="PATH")
_FILTERS = (
    Arg("--topic", "only on this topic", default="", metavar="TOPIC"),
    Arg("--limit", "at most this many (default 20)", type=count, default=20, metavar="N"),
)


def _run(context: Context, args: Namespace) -> Json:
    """Every one of these commands also takes what has lapsed out of the memory files."""
    memory.prune(context.client, context.path)
    match context.command.name.split()[1]:
        case "learn":
            return insights.learn(context, args)
        case "share":
            return insights.share(context, args.id)
        case "adopt":
            return insights.adopt(context, args)
        case "forget":
            forgotten = context.call("insight.forget", id=args.id)
            memory.prune(context.client, context.path, forgotten["id"])
            return forgotten
    wanted = " ".join(getattr(args, "words", ()))
    return context.call("insight.search", words=wanted, topic=args.topic, limit=args.limit)


def _adoption(view: Json) -> str:
    return f"{'adopted into' if view['adopted'] else 'already in'} {text.line(view['memory'])}"


def _render_learnt(view: Json) -> str:
    if "run" in view:
        again = f"gossip insight learn --task {view['task']} --resume {view['run']}"
        return f"no lesson yet\nnext: `{again}`"
    redacted = ", ".join(f"{number} {kind}" for kind, number in view["redacted"].items())
    return text.lines(
        words.insight(view),
        redacted and f"redacted before signing: {redacted}",
        "memory" in view and _adoption(view),
        not view["shared"]
        and f"it stays on this machine until `gossip insight share {view['id']}`",
    )


def _render_list(answer: Json) -> str:
    return text.lines(
        *map(words.insight, answer["insights"]),
        answer["remaining"] and f"{answer['remaining']} more: narrow the search, or raise --limit",
        "keep one with `gossip insight adopt ID`"
        if answer["insights"]
        else "no insights; record one with `gossip insight learn TEXT --topic TOPIC`",
    )


COMMANDS = [
    Command(
        "insight learn",
        "Record a lesson, redacted and signed",
        SHARE,
        _run,
        _render_learnt,
        [
            *command.text("the lesson"),
            Arg("--topic", "what it is about (default: general)", metavar="TOPIC"),
            flag("--share", "share it with the gossip too"),
            flag("--adopt", "adopt it too"),
            _MEMORY,
            Arg("--task", "have a worker distil the lesson from this finished task", metavar="ID"),
            *(arg for arg in staffing.ARGS if arg.dest != "wait"),
            wait("wait this long for the worker (default 40); then exit 3", 40),
        ],
        "It lapses after 30 days.",
    ),
    Command(
        "insight share",
        "Share an insight of yours with the gossip",
        SHARE,
        _run,
        words.insight,
        [_ID],
        "It wakes nobody, and reaches those who join later too.",
    ),
    Command(
        "insight list", "List your insights and your peers'", SHARE, _run, _render_list, _FILTERS
    ),
    Command(
        "insight search",
        "Find the insights that hold every word",
        SHARE,
        _run,
        _render_list,
        [Arg("words", "what to look for", nargs="+", metavar="WORD"), *_FILTERS],
    ),
    Command(
        "insight adopt",
        "Write a trusted key's insight into a memory file",
        SHARE,
        _run,
        _adoption,
        [Arg("id", "the insight's id, or the path of its file", metavar="ID"), _MEMORY],
    ),
    Command(
        "insight forget",
        "Take an insight out of your memory files, and withdraw it if it is yours",
        SHARE,
        _run,
        lambda view: f"forgot insight {view['id']}",
        [_ID],
    ),
]

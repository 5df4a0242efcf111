from collections.abc import Callable
lazy from argparse import Namespace

from gossip.cli import command
from gossip.cli.command import SHARE, Arg, Command, count, flag, wait
from gossip.cli.inputs import worker_flags
from gossip.cli.knowledge import render
from gossip.protocol import text
from gossip.protocol.control.operations.insights import ForgetInsight, SearchInsights
lazy from gossip.cli.context import Context
lazy from gossip.cli.knowledge import insights, memory
lazy from gossip.protocol.control.answers.insights import (
    Adopted,
    InsightList,
    InsightView,
    Learnt,
    StillLearning,
)

_ID = Arg("id", "the insight's id, or its start", metavar="ID")
_MEMORY = Arg("--memory", "the memory file (default: the project's INSIGHTS.md)", metavar="PATH")
_FILTERS = (
    Arg("--topic", "only on this topic", default="", metavar="TOPIC"),
    Arg("--limit", "at most this many (default 20)", type=count, default=20, metavar="N"),
)


def _pruning[R](run: Callable[[Context, Namespace], R]) -> Callable[[Context, Namespace], R]:
    """Every one of these commands also takes what has lapsed out of the memory files."""

    def pruned_first(context: Context, args: Namespace) -> R:
        memory.prune(context.client, context.path)
        return run(context, args)

    return pruned_first


@_pruning
def _learn(context: Context, args: Namespace) -> Learnt | StillLearning:
    return insights.learn(context, args)


@_pruning
def _share(context: Context, args: Namespace) -> InsightView:
    return insights.share(context, args.id)


@_pruning
def _search(context: Context, args: Namespace) -> InsightList:
    wanted = " ".join(getattr(args, "words", ()))
    return context.call(SearchInsights(words=wanted, topic=args.topic, limit=args.limit))


@_pruning
def _adopt(context: Context, args: Namespace) -> Adopted:
    return insights.adopt(context, args)


@_pruning
def _forget(context: Context, args: Namespace) -> InsightView:
    forgotten = context.call(ForgetInsight(id=args.id))
    memory.prune(context.client, context.path, forgotten["id"])
    return forgotten


def _adoption(view: Adopted) -> str:
    return f"{'adopted into' if view['adopted'] else 'already in'} {text.line(view['memory'])}"


def _render_learnt(view: Learnt | StillLearning) -> str:
    if "run" in view:
        again = f"gossip insight learn --task {view['task']} --resume {view['run']}"
        return f"no lesson yet\nnext: `{again}`"
    redacted = ", ".join(f"{number} {kind}" for kind, number in view["redacted"].items())
    return text.lines(
        render.insight(view),
        redacted and f"redacted before signing: {redacted}",
        "memory" in view and _adoption(view),
        not view["shared"]
        and f"it stays on this machine until `gossip insight share {view['id']}`",
    )


def _render_list(answer: InsightList) -> str:
    return text.lines(
        *map(render.insight, answer["insights"]),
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
        _learn,
        _render_learnt,
        [
            *command.text("the lesson"),
            Arg("--topic", "what it is about (default: general)", metavar="TOPIC"),
            flag("--share", "share it with the gossip too"),
            flag("--adopt", "adopt it too"),
            _MEMORY,
            Arg("--task", "have a worker distil the lesson from this finished task", metavar="ID"),
            *(arg for arg in worker_flags.ARGS if arg.dest != "wait"),
            wait("wait this long for the worker (default 40); then exit 3", 40),
        ],
        "It lapses after 30 days.",
    ),
    Command(
        "insight share",
        "Share an insight of yours with the gossip",
        SHARE,
        _share,
        render.insight,
        [_ID],
        "It wakes nobody, and reaches those who join later too.",
    ),
    Command(
        "insight list", "List your insights and your peers'", SHARE, _search, _render_list, _FILTERS
    ),
    Command(
        "insight search",
        "Find the insights that hold every word",
        SHARE,
        _search,
        _render_list,
        [Arg("words", "what to look for", nargs="+", metavar="WORD"), *_FILTERS],
    ),
    Command(
        "insight adopt",
        "Write a trusted key's insight into a memory file",
        SHARE,
        _adopt,
        _adoption,
        [Arg("id", "the insight's id, or the path of its file", metavar="ID"), _MEMORY],
    ),
    Command(
        "insight forget",
        "Take an insight out of your memory files, and withdraw it if it is yours",
        SHARE,
        _forget,
        lambda view: f"forgot insight {view['id']}",
        [_ID],
    ),
]

import os
lazy from argparse import Namespace
lazy from collections.abc import Iterator
lazy from pathlib import Path

from gossip.actors.client.transfer import refuse_to_replace
from gossip.cli.command import SHARE, Arg, Command, flag
from gossip.cli.inputs.force import FORCE
from gossip.protocol import text
from gossip.protocol.control.operations.brain import ClearBrain, CollectBrain, SwitchBrain
from gossip.protocol.control.operations.insights import ListOwnInsights, ShareInsights
from gossip.protocol.errors import Refusal, Usage
lazy from gossip.actors import files
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.knowledge import insights, registry
lazy from gossip.protocol.control.answers.brain import BrainStatus

_ON = "autolog is on for messages, tasks and verdicts"
_MODES = frozendict(
    {
        "on collect": f"{_ON}, which `gossip brain collect` reads from history; "
        "with `gossip brain autolog on` they are logged before history expires",
        "on": f"{_ON}; --harness adds prompts and tool use",
        "on with harness": "autolog is on for messages, tasks, verdicts, "
        "harness prompts and tool use",
        "off": "autolog is off: nothing is added to the log",
    }
)


def _autolog(context: Context, args: Namespace) -> BrainStatus:
    if args.harness and args.switch != "on":
        raise Usage("--harness goes with `on`")
    mode = None if args.switch == "status" else args.switch
    return context.call(SwitchBrain(mode="on with harness" if args.harness else mode))


def _default_path(context: Context, name: str) -> str:
    return os.path.join(context.client.home, f"brain-{name}.jsonl")


def _collect(context: Context, args: Namespace) -> Json:
    given = args.output or _default_path(context, context.call(SwitchBrain())["name"])
    path, conversations = Path(os.path.realpath(context.path(given))), 0
    if path.exists() and not path.is_file():
        raise Refusal(f"{given} is not a plain file; give a file's path with --output")
    if args.output and not args.force:
        refuse_to_replace(str(path), given)

    def lines() -> Iterator[bytes]:
        nonlocal conversations
        for line in context.client.stream(CollectBrain()):
            conversations += 1
            yield line

    files.replace(path, lines(), 0o600)
    return {**context.call(SwitchBrain()), "path": given, "conversations": conversations}


def _clear(context: Context, _: Namespace) -> BrainStatus:
    status = context.call(ClearBrain())
    Path(context.path(_default_path(context, status["name"]))).unlink(missing_ok=True)
    return status


def _publish(context: Context, args: Namespace) -> Json:
    if bool(args.id) == args.all:
        raise Usage("name the insights to publish, or pass --all; see `gossip insight list`")
    passed, withheld = [], []
    for id in args.id or context.call(ListOwnInsights())["ids"]:
        try:
            passed.append(insights.checked(context, id))
        except Refusal as refusal:
            if args.id:
                raise
            withheld.append({"id": id, "reason": str(refusal)})
    ids = [view["id"] for view in passed]
    if args.registry:
        registry.write(context, args.registry, [view["record"] for view in passed])
    where = args.registry or context.call(ShareInsights(ids=ids))["gossip"]
    return {"published": ids, "withheld": withheld, "to": where}


def _render_status(status: BrainStatus) -> str:
    turns = text.counted(status["turns"], "turn")
    return f"{_MODES[status['mode']]}\nthe log of {status['name']} holds {turns}"


def _render_published(answer: Json) -> str:
    return text.lines(
        f"published {text.counted(len(answer['published']), 'insight')} "
        f"to {text.line(answer['to'])}; "
        "the activity log stays on this machine",
        *(item["reason"] for item in answer["withheld"][:20]),
        len(answer["withheld"]) > 20 and f"{len(answer['withheld']) - 20} more were withheld",
    )


COMMANDS = [
    Command(
        "brain autolog",
        "Switch the log of your own activity, or show its state",
        SHARE,
        _autolog,
        _render_status,
        [
            Arg("switch", "what to do", choices=("on", "off", "status")),
            flag("--harness", "also log the prompts and tool use of this identity's sessions"),
        ],
        "The log is redacted before it is written, and never leaves this machine.",
    ),
    Command(
        "brain collect",
        "Write the activity log as ChatML JSONL",
        SHARE,
        _collect,
        lambda done: (
            f"wrote {text.counted(done['turns'], 'turn')} "
            f"in {text.counted(done['conversations'], 'conversation')} "
            f"to {text.line(done['path'])}"
        ),
        [
            Arg("--output", "the file (default: brain-NAME.jsonl in GOSSIP_HOME)", metavar="PATH"),
            FORCE,
        ],
    ),
    Command(
        "brain publish",
        "Share your own insights that pass the leak check, and nothing else",
        SHARE,
        _publish,
        _render_published,
        [
            Arg("id", "the insights", nargs="*", metavar="ID"),
            flag("--all", "all your own, even those that you have never shared"),
            Arg("--registry", "write them to this registry, not to the gossip", metavar="DIR"),
        ],
    ),
    Command("brain clear", "Delete the activity log", SHARE, _clear, _render_status),
]

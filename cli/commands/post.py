lazy from argparse import Namespace

from gossip.cli import command
from gossip.cli.command import SHARE, Arg, Command
from gossip.protocol.control.operations.board import AddPost
from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.errors import Refusal
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.board import Posted

KINDS = ("plan", "decision", "blocker", "question", "divergence-flag")


def _post(context: Context, args: Namespace) -> Posted:
    with context.source(args) as source:
        content = context.transfer.content(
            source, check=lambda: context.call(SendMessages(messages=[]))
        )
    if not content.text.strip():
        raise Refusal("the post is empty")
    return context.call(AddPost(kind=args.kind, content=content, resolves=args.resolves))


def _render(posted: Posted) -> str:
    resolves = f", resolving {posted['resolves']}" if posted["resolves"] else ""
    return f"posted {posted['post']} {posted['id']} in {posted['gossip']}{resolves}"


COMMANDS = [
    Command(
        "post",
        "Put a plan, decision, blocker, question or divergence on the board",
        SHARE,
        _post,
        _render,
        [
            Arg("kind", f"one of {', '.join(KINDS)}", choices=KINDS, metavar="KIND"),
            *command.text("what to say"),
            Arg("--resolves", "close this open post, anyone's", default="", metavar="ID"),
        ],
        "A plan replaces your last. Decisions add up. The other kinds stay open until a post "
        "resolves them, and blockers and questions wake idle agents.",
    )
]

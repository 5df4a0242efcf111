"""The commands that `state` and `meta` share."""

from collections.abc import Mapping
lazy from argparse import Namespace
lazy from typing import Any, Literal

from gossip.cli import command
from gossip.cli.command import SHARE, Arg, Command
from gossip.protocol import text
from gossip.protocol.control.operations.documents import GetDocument, MergeDocument, keys_of
from gossip.protocol.errors import Malformed, Refusal
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.protocol import written
lazy from gossip.protocol.control.answers.documents import Merged
lazy from gossip.protocol.shared import patches

_CAP = 16_000  # characters shown without --json
_MAX_KEYS = 100


def json_argument(context: Context, args: Namespace, required: bool = True) -> Any:
    """The JSON in a `command.text` argument. If it may be absent, that is an empty object."""
    source = context.document(context.source(args, required), "JSON")
    try:
        return written.read(source if required else source or "{}", "that")
    except Malformed as error:
        is_argument = not args.file and args.text != "-"  # and so a shell may have taken its quotes
        raise Refusal(f"{error}" + "; quote it, or give it with --file" * is_argument) from None


def _at(value: Any, path: str) -> Any:
    for key in keys_of(path):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        if not isinstance(value, dict) or key not in value:
            raise Refusal(f"the document has nothing at {path[:200]!r}")
        value = value[key]
    return value


def _render(name: str, answer: Mapping[str, object]) -> str:
    if "document" not in answer:
        return f"merged into {name}"
    value = answer["document"]
    whole = text.as_json(value)
    if len(whole) <= _CAP:
        return text.quote(whole)
    keys = list(value) if isinstance(value, dict) else []
    return text.lines(
        text.quote(text.as_json([key[:80] for key in keys[:_MAX_KEYS]]) if keys else whole[:_CAP]),
        len(keys) > _MAX_KEYS and f"and {len(keys) - _MAX_KEYS} more keys",
        f"{text.size(len(whole))} in all: see `gossip {name} get KEY/KEY`, or use --json",
    )


def commands(name: Literal["state", "meta"], what: str, details: str) -> list[Command]:
    def get(context: Context, args: Namespace) -> Json:
        return {"document": _at(context.call(GetDocument(name=name))["document"], args.path)}

    def merge(context: Context, args: Namespace) -> Merged:
        patch = json_argument(context, args)
        if isinstance(patch, dict):
            patches.leaves(name, patch)  # spares the supervisor from reading one that cannot fit
        return context.call(MergeDocument(name=name, patch=patch, show=context.as_json))

    def render(answer: Mapping[str, object]) -> str:
        return _render(name, answer)

    path = Arg("path", "only this part, as KEY/KEY", nargs="?", default="", metavar="PATH")
    patch = command.text("a merge patch (RFC 7386): null deletes a key", "JSON")
    return [
        Command(f"{name} get", f"Read {what}", SHARE, get, render, [path]),
        Command(f"{name} merge", f"Change {what}", SHARE, merge, render, patch, details),
    ]

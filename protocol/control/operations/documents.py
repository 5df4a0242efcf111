"""The `state` and `meta` documents."""

lazy from typing import Literal

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.documents import Claimed, DocumentView, Merged
lazy from gossip.protocol.control.answers.parts import JsonValue


class GetDocument(Operation["DocumentView"], op="document.get", repeatable=True):
    """A whole document."""

    name: Literal["state", "meta"]


class MergeDocument(Operation["Merged"], op="document.merge"):
    """The whole document is in the answer only if `show` asks, since it may be large."""

    name: Literal["state", "meta"]
    patch: JsonValue
    show: bool = False


class ClaimItem(Operation["Claimed"], op="document.claim", repeatable=True):
    """Become the `owner` of an object in `state`, unless it has another."""

    path: str


def keys_of(path: str) -> list[str]:
    """A JSON Pointer, whose first slash may be left out."""
    steps = path.removeprefix("/").split("/") if path else []
    return [step.replace("~1", "/").replace("~0", "~") for step in steps]

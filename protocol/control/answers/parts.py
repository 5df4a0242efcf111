"""The pieces that several answers are made of."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

type JsonValue = bool | int | float | str | Sequence[JsonValue] | Mapping[str, JsonValue] | None
type JsonObject = dict[str, JsonValue]  # a user's or a peer's, whose shape is not ours to know

From = TypedDict("From", {"from": str})  # a name; the key is a keyword


class Named(TypedDict):
    name: str
    fingerprint: str


class Noted(TypedDict):
    notes: NotRequired[list[str]]  # lines to pass on to the user


class Waited(TypedDict):
    """These two are for the client, which takes them out before its user sees the answer."""

    timed_out: NotRequired[bool]
    loan: NotRequired[list[int]]  # mail to confirm as read, once the user has been shown it


class FileView(TypedDict):
    name: str
    size: int
    blob: str


class BeyondText(TypedDict, total=False):
    truncated: bool
    body: str  # the blob that has all of the text
    files: list[FileView]
    data: JsonValue


class PartsView(BeyondText):
    text: str
    size: NotRequired[int]  # of the body


class Place(TypedDict):
    """Where an agent works. It is known only if the agent is here, or trusts us."""

    checkout: str | None
    branch: str | None

"""The `state` and `meta` documents."""

from typing import TypedDict

from gossip.protocol.control.answers.parts import JsonObject


class DocumentView(TypedDict):
    document: JsonObject


class Merged(TypedDict, total=False):
    document: JsonObject


class Claimed(TypedDict):
    path: str
    owner: str

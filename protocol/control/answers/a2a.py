"""A2A calls. Their own objects pass through as the specification's JSON."""

from typing import TypedDict

from gossip.protocol.control.answers.parts import JsonObject, Waited
from gossip.protocol.interop.rpc import RpcErrorView


class A2aItem(Waited, total=False):
    """A result or an error; or a task and its revision, once a message is taken; or the loan."""

    result: JsonObject
    error: RpcErrorView
    task: str
    revision: int


class PinnedCaller(TypedDict):
    name: str
    gossip: str


class LatestRequest(TypedDict):
    message: JsonObject
    request: JsonObject
    initiator: str
    context: str
    wants_chunks: bool

"""A2A's methods, and the worker's side of a task that an outside agent does."""

from gossip.protocol.control.operation import Operation, Stream
lazy from gossip.protocol.control.answers.a2a import A2aItem, LatestRequest, PinnedCaller
lazy from gossip.protocol.control.answers.parts import JsonObject


class CallA2a(Stream["A2aItem"], op="a2a.call"):
    """Call one A2A method on a peer, or on the gossip as a whole."""

    peer: str | None
    method: str
    params: JsonObject
    wait: float = float("inf")
    files: str = ""


class WatchA2aTask(Stream["A2aItem"], op="a2a.watch"):
    """A task's events after a revision, until it ends."""

    id: str
    revision: int
    files: str = ""


class PinCaller(Operation["PinnedCaller"], op="a2a.caller", repeatable=True):
    """Fields for a `Caller` that means this one member for good."""


class GetLatestRequest(Operation["LatestRequest"], op="a2a.latest", repeatable=True):
    """The initiator's latest message, for an outside agent."""

    id: str


class ReportForAgent(Operation[None], op="a2a.report", repeatable=True):
    """An outside agent's status. After a crash, a chunk may be shown twice."""

    id: str
    report: JsonObject

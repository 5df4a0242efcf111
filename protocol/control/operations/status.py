"""The supervisor itself."""

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.status import Status


class GetStatus(Operation["Status"], op="status", repeatable=True):
    """The supervisor, its gossips and its actors."""


class Ping(Operation[None], op="alive", repeatable=True):
    """A sign of life."""


class Stop(Operation[None], op="stop"):
    """End the supervisor."""

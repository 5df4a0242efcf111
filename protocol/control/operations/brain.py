"""The activity log."""

from collections.abc import Sequence
lazy from typing import Literal

from gossip.protocol.control.operation import Download, Fields, Operation
lazy from gossip.protocol.control.answers.brain import BrainStatus

type BrainMode = Literal["on collect", "on", "on with harness", "off"]


class LoggedTurn(Fields):
    role: str
    content: str


class SwitchBrain(Operation["BrainStatus"], op="brain.autolog", repeatable=True):
    """With no mode, this only asks."""

    mode: BrainMode | None = None


class CollectBrain(Download, op="brain.collect"):
    """Sends a line for each conversation. A long one takes several."""


class ClearBrain(Operation["BrainStatus"], op="brain.clear", repeatable=True):
    """Delete the activity log."""


class NoteTurns(Operation[None], op="brain.note"):
    """A hook waits for no redaction, and when the brain is far behind its turns are dropped."""

    session: str
    turns: Sequence[LoggedTurn]

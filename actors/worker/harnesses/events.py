"""What an adapter makes of its harness's output. The worker knows nothing else of harnesses."""

from typing import Any

from attrs import frozen

from gossip.protocol.work.rest import Halt
from gossip.protocol.work.usage import TokenUsage

type Json = dict[str, Any]


@frozen
class Started:
    session: str


@frozen
class ToolStarted:
    id: str
    action: str  # for people: the tool, and what it acts on
    delegates: bool = False  # to a subagent, whose own events show whether it is at work


@frozen
class ToolEnded:
    id: str


@frozen
class Used:
    total: TokenUsage  # since the process started, subagents included


@frozen
class Said:
    """The model's latest message. The last is the result."""

    text: str


@frozen
class Limited:
    """The provider will not serve the harness now."""

    halt: Halt
    words: str
    until: float | None = None  # on the wall clock, if the provider said
    retry_in: float | None = None  # seconds, if the harness means to try again


@frozen
class Failed:
    reason: str


@frozen
class OverBudget:
    """The harness has stopped itself, at the cost that it was allowed."""


@frozen
class Succeeded:
    """The turn ended well, unless a later event says otherwise."""


@frozen
class Send:
    """For the harness's stdin. None closes it."""

    message: Json | None


@frozen
class Finished:
    """Nothing more will come, whether or not the process ends."""


type Ending = Succeeded | Failed | Limited | OverBudget
type Event = Started | ToolStarted | ToolEnded | Used | Said | Ending | Send | Finished

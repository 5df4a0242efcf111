"""What a run and a headless worker tell each other of a turn, in the metadata of a task's legs.

Other workers ignore the terms and send no report, and their usage is then unknown.
"""

from attrs import field, frozen
from attrs.validators import ge, le, max_len

from gossip.protocol import codec
from gossip.protocol.a2a import Struct
from gossip.protocol.errors import Malformed
from gossip.protocol.work.budget import Budget
from gossip.protocol.work.rest import Halt
from gossip.protocol.work.usage import SANE, UNKNOWN, Price, TokenUsage

_KEY = "gossip.turn"
MAX_WORDS = 2000


@frozen
class TurnTerms:
    id: str = field(default="", validator=max_len(64))  # of the turn; empty outside a run
    subject: str = ""  # the same for each task of one subtask
    allowance: Budget = field(factory=Budget)
    price: Price | None = None  # for a worker that knows none
    timeout: float = field(default=0.0, validator=SANE)  # 0 leaves it to the worker


@frozen
class TurnReport:
    """The turn so far. Each report replaces the one before, so none need arrive but the last."""

    id: str = ""
    usage: TokenUsage = UNKNOWN
    action: str = field(default="", validator=max_len(MAX_WORDS))  # the latest
    acted: float = field(default=0.0, validator=[ge(0.0), le(1e10)])  # when, on the wall clock
    transcript: str = field(default="", validator=max_len(MAX_WORDS))
    stderr: str = field(default="", validator=max_len(MAX_WORDS))  # if its result is blank
    halt: Halt | None = None
    until: float = field(default=0.0, validator=SANE)  # 0 if nobody has said


def as_metadata(value: TurnTerms | TurnReport) -> Struct:
    return {_KEY: codec.plain(value)}


def read[T: (TurnTerms, TurnReport)](kind: type[T], metadata: Struct | None) -> T:
    try:
        return codec.parse(kind, (metadata or {}).get(_KEY, {}))
    except Malformed:
        return kind()

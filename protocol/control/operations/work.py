"""What a headless worker asks."""

from collections.abc import Sequence

from gossip.protocol.control.operation import Operation, Stream
lazy from gossip.protocol.control.answers.work import TakenTurn, WorkConfig, WorkNews
lazy from gossip.protocol.keys.trust import Capability


class ServeWork(Stream["WorkNews"], op="work.serve"):
    """Offer to work, and hear of each turn, until the caller is in no gossip."""

    slots: int
    harness: str = ""
    model: str = ""
    temporary: bool = False
    metering: str = "nothing"  # what it can tell of its usage


class ReadWorkConfig(Operation["WorkConfig"], op="work.config", repeatable=True):
    """What config.toml now says of prices and stalls."""


class TakeTurn(Operation["TakenTurn | None"], op="work.take", repeatable=True):
    """All that has been said in a task, or nothing if it needs no work now."""

    id: str
    capability: Capability | None = None  # none for an agent, which decides for itself
    allow: Sequence[str] = ()
    write: bool = False

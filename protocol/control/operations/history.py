"""Looking back."""

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.history import History, WholeEvent


class ListHistory(Operation["History"], op="history", repeatable=True):
    """The latest events, oldest first. `more` says that there are earlier ones."""

    words: str = ""
    limit: int | None = None
    before: str = ""


class ShowEvent(Operation["WholeEvent"], op="show", repeatable=True):
    """One whole event. For the caller's own, this can wait until it has got so far."""

    id: str
    until: str = "read"
    wait: float = 0

"""Reading mail. It is lent, and counts as read only once the client confirms it."""

lazy from collections.abc import Sequence

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.inbox import Mail


class ReadInbox(Operation["Mail"], op="inbox", repeatable=True):
    """A `stream` has no cap meant for models, and no exact count of what remains."""

    wait: float = 0
    peek: bool = False
    limit: int = 1000
    stream: bool = False
    quiet: bool = False  # comings and goings are left out, and confirmed with the rest
    confirm: Sequence[int] = ()


class ConfirmRead(Operation[None], op="read", repeatable=True):
    """The client has shown its user the mail that it was lent."""

    loan: Sequence[int]
    release: bool = False  # whatever else it was lent did not fit its output

"""Sending broadcasts and direct messages."""

lazy from collections.abc import Sequence

from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.blobs import Content
lazy from gossip.protocol.control.answers.chat import SentBatch


class SendMessages(Operation["SentBatch"], op="send"):
    """Commit messages to one peer, or to everyone. With none, this only checks the addressee."""

    peer: str | None = None
    messages: Sequence[str | Content]

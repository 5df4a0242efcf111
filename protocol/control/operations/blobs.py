"""Moving files and long texts between a client and the store."""

lazy from collections.abc import Sequence

from gossip.protocol.control.operation import Download, Fields, Operation, Upload
lazy from gossip.protocol.control.answers.blobs import BlobProgress, StoredBlob


class File(Fields):
    name: str
    blob: str  # its URL


class Content(Fields):
    """What a client says: text, and blobs that it has already uploaded."""

    text: str = ""  # the whole text, or its start if there is a body
    body: str = ""  # a blob's URL
    files: Sequence[File] = ()


class PutBlob(Upload["StoredBlob"], op="blob.put", repeatable=True):
    """`size` is what the client expects to send, if it knows, so that a refusal can be quick."""

    size: int = 0
    is_body: bool = False


class AwaitBlob(Operation["BlobProgress"], op="blob.wait", repeatable=True):
    """Wait a while for a blob to arrive, and say how far it is."""

    blob: str
    seconds: float


class GetBlob(Download, op="blob.get"):
    """A blob's bytes, if they are all here."""

    blob: str
    offset: int = 0  # to go on after a restart

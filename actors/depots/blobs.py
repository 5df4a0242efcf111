"""Small blobs follow the entries that name them into a depot, a piece to an envelope."""

from collections.abc import Iterator

from attrs import define, field

from gossip.actors.scopes.news import BlobsNamed
from gossip.actors.scopes.scopes import Node
from gossip.actors.store import deposits
from gossip.protocol.logs.blob import Blob
from gossip.protocol.logs.envelopes import MAX_BLOB, Piece

_PIECE = 256 << 10
_AT_ONCE = 8  # blobs being put together, in memory


def pieces(node: Node, blob: Blob) -> Iterator[Piece]:
    """None if the blob is not here."""
    if node.home.blobs.has(blob.hash):
        whole = b"".join(node.home.blobs.ciphertext(blob.hash))
        for at in range(0, len(whole) or 1, _PIECE):
            yield Piece(blob.hash, at, whole[at : at + _PIECE])


@define
class _Partial:
    data: bytearray = field(factory=bytearray)
    tokens: list[bytes] = field(factory=list)


class Assembly:
    """The depot keeps every piece until the whole blob is on our disk."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.partial: dict[str, _Partial] = {}

    async def take(self, piece: Piece, token: bytes) -> list[bytes]:
        """Returns the tokens of the pieces that are no longer needed."""
        node, folder = self._node, self._node.home.blobs
        partial = self.partial.pop(piece.hash, None) or _Partial()
        partial.tokens.append(token)
        if folder.has(piece.hash):
            return partial.tokens
        size = await node.transact(deposits.named_size, node.row, piece.hash)
        if size is None or size > MAX_BLOB or len(partial.tokens) > 4 * MAX_BLOB // _PIECE:
            return []
        if piece.offset <= len(partial.data):  # a sender that was cut off starts again
            partial.data[piece.offset :] = piece.data
        if len(partial.data) < size:
            if len(self.partial) == _AT_ONCE:
                del self.partial[next(iter(self.partial))]
            self.partial[piece.hash] = partial
            return []
        part = folder.upload()
        await part.append(bytes(partial.data))
        await part.finish(piece.hash)
        node.announce(BlobsNamed())
        node.bell.ring()
        return partial.tokens

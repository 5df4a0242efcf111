"""Parts on their way between an A2A client and a log, where what is bulky is a blob."""

import base64
import json
from collections.abc import AsyncIterator
from urllib.parse import quote

import trio
from attrs import evolve

from gossip.actors.scopes.scopes import Home
from gossip.actors.store.filing import MAX_BLOBS
from gossip.protocol import codec
from gossip.protocol.a2a import Artifact, Message, Null, Part, Struct
from gossip.protocol.control.wire import INLINE_TEXT, PREVIEW
from gossip.protocol.errors import Malformed
from gossip.protocol.interop.rpc import Code, RpcError
from gossip.protocol.logs.blob import Blob, is_body
from gossip.protocol.logs.entries import MAX_ENTRY
from gossip.protocol.shared.patches import check_value, dump

MAX_INLINE = 16 << 20  # of blobs in one answer; the rest are given by address
_STANDARD = str.maketrans("-_", "+/")
_DATA = "gossip.data"  # marks a blob that holds a data part
_NULL = "gossip.null"  # marks a text that stands for a data part whose value is null
_ARRIVAL = 20.0  # how long one answer waits for blobs


def theirs(metadata: Struct | None) -> Struct | None:
    """Metadata without our own keys, which clients neither see nor set."""
    return {k: v for k, v in (metadata or {}).items() if not k.startswith("gossip.")} or None


def with_mark(metadata: Struct | None, key: str, value: object) -> Struct:
    return (metadata or {}) | {key: value}


class Packer:
    """Makes the parts of one entry fit it."""

    def __init__(self, home: Home) -> None:
        self._home, self._room, self._blobs = home, 2 * INLINE_TEXT, 0

    async def message(self, message: Message) -> Message:
        parts = await self.parts(message.parts)
        return evolve(message, parts=parts, metadata=theirs(message.metadata))

    async def artifact(self, artifact: Artifact) -> Artifact:
        parts = await self.parts(artifact.parts)
        return evolve(artifact, parts=parts, metadata=theirs(artifact.metadata))

    async def parts(self, parts: list[Part]) -> list[Part]:
        return [packed for part in parts for packed in await self._pack(part)]

    async def _pack(self, part: Part) -> list[Part]:
        if _contents(part) != 1:
            raise RpcError(Code.INVALID_PARAMS, "a part has exactly one of text, raw, url and data")
        part = evolve(part, metadata=theirs(part.metadata))
        if part.data is Null.DATA:
            marked = with_mark(part.metadata, _NULL, True)
            return [evolve(part, text="null", data=None, metadata=marked)]
        if part.raw is not None:
            return [evolve(part, raw=None, url=(await self._put(_decode(part.raw))).url)]
        content = dump(part.data) if part.text is None else part.text.encode()
        if part.url is not None or len(content) <= min(self._room, INLINE_TEXT):
            self._room -= len(content)
            return [part]
        blob = await self._put(content)
        if part.text is None:
            marked = with_mark(part.metadata, _DATA, True)
            return [evolve(part, data=None, url=blob.url, metadata=marked)]
        start = content[: min(PREVIEW, max(self._room, 0))]
        self._room -= len(start)
        return [evolve(part, text=start.decode(errors="ignore")), blob.as_body()]

    async def _put(self, content: bytes) -> Blob:
        async def chunks() -> AsyncIterator[bytes]:
            yield content

        self._blobs += 1
        if self._blobs > MAX_BLOBS:
            raise RpcError(Code.INVALID_PARAMS, f"a message holds at most {MAX_BLOBS} large parts")
        return await self._home.blobs.put(chunks(), lambda size: None)


def check_fits(*pieces: object) -> None:
    if len(codec.encode(list(pieces))) > MAX_ENTRY - PREVIEW:
        limit = f"{MAX_ENTRY >> 10} KiB"
        raise RpcError(Code.INVALID_PARAMS, f"ids, metadata and small parts must fit in {limit}")


class Unpacker:
    """Makes the parts of one answer whole again, and sound whatever a peer has sent."""

    def __init__(self, home: Home, files: str = "") -> None:
        """`files` is the address under which the client can fetch what is not inline."""
        self._home, self._files, self._room = home, files, MAX_INLINE
        self._deadline = trio.current_time() + _ARRIVAL

    async def message(self, message: Message | None) -> Message | None:
        """None if it says nothing."""
        if message is None or not (parts := await self.parts(message.parts)):
            return None
        whole = evolve(message, parts=parts, metadata=theirs(message.metadata))
        return None if parts == [Part("")] else whole

    async def artifact(self, artifact: Artifact) -> Artifact:
        parts = await self.parts(artifact.parts)
        return evolve(artifact, parts=parts, metadata=theirs(artifact.metadata))

    async def parts(self, parts: list[Part]) -> list[Part]:
        whole: list[Part] = []
        for part in filter(_is_sound, parts):
            blob, clean = Blob.of(part), evolve(part, metadata=theirs(part.metadata))
            if part.text == "null" and _NULL in (part.metadata or {}):
                whole.append(evolve(clean, text=None, data=Null.DATA))
            elif blob is None:
                whole.append(clean)
            elif (content := await self._content(blob)) is None:
                url = self._files + quote(blob.url, safe="") if self._files else blob.url
                whole.append(evolve(clean, url=url))
            elif is_body(part) and whole and whole[-1].text is not None:
                whole[-1] = evolve(whole[-1], text=content.decode(errors="replace"))
            elif _DATA in (part.metadata or {}) and (data := _data(content)) is not None:
                whole.append(evolve(clean, url=None, data=data))
            else:
                whole.append(evolve(clean, url=None, raw=base64.b64encode(content).decode()))
        # A command that only attaches files sends an empty text before them.
        return whole[1:] if whole[1:] and whole[0] == Part("") else whole

    async def _content(self, blob: Blob) -> bytes | None:
        folder = self._home.blobs

        async def look() -> bool:
            return folder.has(blob.hash)

        patience = self._deadline - trio.current_time()
        if blob.size > self._room or not await self._home.bell.until(look, patience):
            return None
        if folder.received(blob.hash) != blob.size:
            return None
        self._room -= blob.size
        return await trio.to_thread.run_sync(lambda: b"".join(folder.plaintext(blob)))


def _contents(part: Part) -> int:
    return sum(content is not None for content in (part.text, part.raw, part.url, part.data))


def _is_sound(part: Part) -> bool:
    return _contents(part) == 1 and part.raw is None  # in a log, bytes are always a blob


def _decode(raw: str) -> bytes:
    """ProtoJSON allows both base64 alphabets, with or without padding."""
    try:
        return base64.b64decode(raw.rstrip("=").translate(_STANDARD), padded=False, validate=True)
    except ValueError:
        raise RpcError(Code.INVALID_PARAMS, "a part's `raw` is not base64") from None


def _data(content: bytes) -> object:
    try:
        data = json.loads(content)
        check_value(data)
    except ValueError, RecursionError, Malformed:
        return None
    return data

"""What a client sends: text, and blobs that it has already streamed in."""

import os

from attrs import frozen

from gossip.actors.scopes import Home
from gossip.actors.store.filing import MAX_BLOBS
from gossip.protocol import codec
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.blob import Blob
from gossip.protocol.errors import Refusal


@frozen
class File:
    name: str
    blob: str  # its URL


@frozen
class Content:
    text: str = ""  # the whole text, or its start if there is a body
    body: str = ""  # a blob's URL
    files: tuple[File, ...] = ()

    def parts(self, home: Home) -> list[Part]:
        if len(self.files) >= MAX_BLOBS:
            raise Refusal(f"at most {MAX_BLOBS - 1} files can be attached; send an archive")
        parts = [Part(self.text)]
        parts += [_uploaded(home, self.body).as_body()] if self.body else []
        return parts + [_uploaded(home, file.blob).as_file(file.name) for file in self.files]

    def message(self, home: Home) -> Message:
        return message_of(self.parts(home))


def message_of(parts: list[Part]) -> Message:
    return Message(os.urandom(8).hex(), Role.USER, parts)


def _uploaded(home: Home, url: str) -> Blob:
    blob = Blob.of(Part(url=url))
    if blob is None or not home.blobs.has(blob.hash):
        raise Refusal("an attached file is not in the store; attach it again")
    return blob


codec.converter.register_structure_hook(
    str | Content, lambda data, _: data if isinstance(data, str) else codec.parse(Content, data)
)

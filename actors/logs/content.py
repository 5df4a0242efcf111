"""From what a client sends to the parts of a message."""

import os

from gossip.actors.scopes.scopes import Home
from gossip.actors.store.filing import MAX_BLOBS
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.control.operations.blobs import Content
from gossip.protocol.errors import Refusal, TooLarge
from gossip.protocol.logs.blob import Blob


def parts_of(home: Home, content: Content) -> list[Part]:
    if len(content.files) >= MAX_BLOBS:
        raise TooLarge(f"at most {MAX_BLOBS - 1} files can be attached; send an archive")
    parts = [Part(content.text)]
    parts += [_uploaded(home, content.body).as_body()] if content.body else []
    return parts + [_uploaded(home, file.blob).as_file(file.name) for file in content.files]


def message_of(parts: list[Part], id: str = "") -> Message:
    return Message(id or os.urandom(8).hex(), Role.USER, parts)


def _uploaded(home: Home, url: str) -> Blob:
    blob = Blob.of(Part(url=url))
    if blob is None or not home.blobs.has(blob.hash):
        raise Refusal("an attached file is not in the store; attach it again")
    return blob

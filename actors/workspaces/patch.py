"""`change.patch`: a worker's edits as they travel. Git skips the line of ours that heads it."""

import json
import re
from collections.abc import Iterable

from attrs import frozen

from gossip.protocol import codec, text
from gossip.protocol.errors import Refusal

_START = b"gossip-change: "
_NAMED = 8


@frozen
class Heading:
    """A patch made by hand has none, and gets these defaults."""

    base: str = ""  # the run's commit that was edited
    turn: int = 0  # of two patches for one subtask, the later has the higher
    tree: str = ""  # the result, if the owner's filters made it; otherwise the files are plain
    notes: tuple[str, ...] = ()  # what was left out, and why


@frozen
class Patch:
    heading: Heading
    diff: bytes

    @classmethod
    def read(cls, data: bytes) -> Patch:
        line, _, diff = data.partition(b"\n")
        if not line.startswith(_START):
            return cls(Heading(), data if data.strip() else b"")
        try:
            return cls(codec.parse(Heading, json.loads(line.removeprefix(_START))), diff)
        except ValueError, RecursionError, Refusal:
            return cls(Heading(), diff)

    def __bytes__(self) -> bytes:
        return _START + json.dumps(codec.plain(self.heading)).encode() + b"\n" + self.diff


def is_id(name: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", name))


def listing(paths: Iterable[str]) -> str:
    """Some paths, for a sentence."""
    every = sorted(paths)
    named = (path.encode(errors="replace").decode() for path in every[:_NAMED])
    more = f" and {len(every) - _NAMED} more" if len(every) > _NAMED else ""
    return ", ".join(text.line(path, 200) for path in named) + more

"""Signed records: the one form of a skill's manifest, an insight and an announcement.

A record is JSON, so that it reads well in a repository. What is signed is its canonical form, which
an editor's or git's changes of spacing and line ends leave as it was.
"""

import json
import re
from typing import Any, ClassVar, Protocol

from attrs import evolve, field, frozen, validators

from gossip.protocol import codec
from gossip.protocol.cipher import digest
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import Identity, check_name, fingerprint, verify
from gossip.protocol.pasted import without_repeats

_PURPOSE = "record"
_DAY = 86400
LIFETIME = 30 * _DAY  # of an insight
MAX_LESSON = 4000  # bytes
MAX_LISTED = 32  # addresses or capabilities
MAX_FILES = 1000


class Body(Protocol):
    KIND: ClassVar[str]


def _is_plain(value: object, depth: int = 8) -> bool:
    """Whether every reader will write it back the same way, and can store it."""
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return depth > 0 and all(_is_plain(item, depth - 1) for item in items)
    if isinstance(value, str):
        return not re.search("[\ud800-\udfff]", value)
    return isinstance(value, int) and abs(value) < 2**53


def _plain(_: object, __: object, body: object) -> None:
    if not _is_plain(body):
        raise ValueError("a body holds only text, whole numbers, and shallow lists and objects")


@frozen
class Record:
    kind: str
    name: str = field(converter=check_name)  # what the signer calls itself
    key: str = field(validator=validators.matches_re("[0-9a-f]{64}"))
    issued: int = field(validator=(validators.ge(0), validators.lt(2**37)))
    body: dict[str, Any] = field(validator=_plain)
    signature: str = field(default="", validator=validators.matches_re("([0-9a-f]{128})?"))

    @classmethod
    def sign(cls, signer: Identity, body: Body, now: float) -> Record:
        plain = json.loads(json.dumps(codec.plain(body)))
        unsigned = cls(body.KIND, signer.name, signer.key.hex(), int(now), plain)
        return evolve(unsigned, signature=signer.sign(_PURPOSE, unsigned._signed()).hex())

    @classmethod
    def read(cls, text: str) -> Record:
        try:
            return codec.parse(cls, json.loads(text, object_pairs_hook=without_repeats))
        except (ValueError, RecursionError, Malformed) as error:
            raise Malformed(f"it is not a signed record ({str(error)[:100]})") from None

    def write(self) -> str:
        return json.dumps(codec.plain(self), indent=2, ensure_ascii=False) + "\n"

    def open[B: Body](self, kind: type[B]) -> B:
        """The body, which is reached in no other way than past its signature."""
        if self.kind != kind.KIND:
            raise Malformed(f"the record is no {kind.KIND}")
        verify(bytes.fromhex(self.key), _PURPOSE, self._signed(), bytes.fromhex(self.signature))
        return codec.parse(kind, self.body)

    @property
    def id(self) -> str:
        return digest(self._signed(), 8).hex()

    @property
    def fingerprint(self) -> str:
        return fingerprint(bytes.fromhex(self.key))

    @property
    def lapses(self) -> int:
        return self.issued + LIFETIME

    def is_fresh(self, now: float) -> bool:
        """A date in the future would buy a longer life. A day is allowed for a wrong clock."""
        return self.issued - _DAY <= now < self.lapses

    def _signed(self) -> bytes:
        fields = [self.kind, self.name, self.key, self.issued, self.body]
        return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()


def _topic(text: str) -> str:
    try:
        return check_name("-".join(text.lower().split()))
    except Malformed:
        raise Malformed("a topic is up to 48 letters, digits, spaces, dots and dashes") from None


def _lesson(text: str) -> str:
    text = text.replace("\r\n", "\n").strip()
    if not 0 < len(text.encode()) <= MAX_LESSON:
        raise Malformed(f"a lesson is from 1 to {MAX_LESSON} bytes; keep it to a few sentences")
    return text


@frozen
class Insight:
    KIND: ClassVar[str] = "insight"

    topic: str = field(converter=_topic)
    text: str = field(converter=_lesson)
    task: str = field(default="", validator=validators.matches_re("[0-9a-f]{0,64}"))  # its source


def _labels(_: object, __: object, labels: tuple[str, ...]) -> None:
    if len(labels) > MAX_LISTED or not all(0 < len(s) <= 200 and s.isprintable() for s in labels):
        raise Malformed(f"give at most {MAX_LISTED} of each, of up to 200 printable characters")


@frozen
class Announcement:
    KIND: ClassVar[str] = "announcement"

    addresses: tuple[str, ...] = field(default=(), validator=_labels)
    capabilities: tuple[str, ...] = field(default=(), validator=_labels)


@frozen
class Hashed:
    sha256: str = field(validator=validators.matches_re("[0-9a-f]{64}"))
    executable: bool = False


def _paths(_: object, __: object, files: dict[str, Hashed]) -> None:
    """Each must stay in the folder, and be a file of its own where letter case is ignored."""
    if len(files) > MAX_FILES:
        raise Malformed(f"a skill has at most {MAX_FILES} files")
    for path in files:
        if {"", ".", "..", ".git"} & set(path.lower().split("/")):
            raise Malformed(f"the path {path[:200]!r} leaves the skill's folder, or is git's")
        if len(path) > 400 or not path.isprintable() or "\\" in path:
            raise Malformed(f"the path {path[:200]!r} is too long, or has an unusual character")
    if len({path.casefold() for path in files}) < len(files):
        raise Malformed("two of the skill's paths differ only in letter case")


@frozen
class Manifest:
    KIND: ClassVar[str] = "skill"

    name: str = field(converter=check_name)
    files: dict[str, Hashed] = field(validator=_paths)

"""The shared documents: JSON that every member may change, and that ends the same for all.

An RFC 7386 merge becomes one signed write for each leaf of the patch. Writes are ordered by a
logical clock, and one masks all that is older at its path or beneath it. Masking is transitive, so
what is masked can be dropped, and what remains does not depend on the order of arrival.

A deletion is a write too, so deletions alone would pile up. A *sweep* stands in for any number of
them: it says how far its author had each writer, and lists what must stay of that. Whatever the
author had not seen is untouched, so a sweep neither loses a write made far away nor lets a deleted
one come back.
"""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from attrs import define, field, frozen

from gossip.protocol import codec
from gossip.protocol.cipher import digest
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.identity import Identity, verify
from gossip.protocol.shared import patches
from gossip.protocol.shared.patches import (
    MAX_BY_KEY,
    MAX_DEPTH,
    MAX_TOTAL,
    MAX_VALUE,
    SLACK,
    Path,
    check_value,
    dump,
    size_of,
)

NAMES = ("state", "meta")
CARDS = "cards"  # the part of `meta` that is made of members' own registers, and not of writes
_SWEEP_AFTER = 512  # deletions
_MAX_WRITERS = 4096  # that a sweep remembers
_SHORT_ID = 8

type Json = dict[str, Any]


class Deferred(Refusal):
    """A write that cannot be taken now, and may be later."""


@frozen
class Write:
    """`value` is JSON but never an object; empty, it deletes. With no path, it is a sweep."""

    author: bytes
    node: bytes
    clock: int
    time: int  # ms by the author's clock; decides only whether it is news to a newcomer
    path: Path
    value: bytes
    signed: bytes = field(repr=False)  # the signature, then all of the above
    id: bytes

    @classmethod
    def sign(
        cls,
        by: Identity,
        gossip: bytes,
        node: bytes,
        clock: int,
        time: int,
        path: Path,
        value: bytes,
    ) -> Write:
        body = codec.encode([by.key, node, clock, time, list(path), value])
        signed = by.sign("write", gossip + body) + body
        return cls(by.key, node, clock, time, path, value, signed, id_of(signed))

    @classmethod
    def read(cls, signed: bytes) -> Write:
        fields = codec.decode(tuple[bytes, bytes, int, int, Path, bytes], signed[64:])
        return cls(*fields, signed, id_of(signed))

    def verify(self, gossip: bytes) -> None:
        verify(self.author, "write", gossip + self.signed[64:], self.signed[:64])
        path, padding = self.path, len(self.signed) - self.size
        sound = len(self.node) == 16 and self.clock > 0 and self.size <= MAX_VALUE and padding < 512
        if not path:
            codec.decode(_Sweep, self.value)
        elif len(path) < 2 or path[0] not in NAMES or path[:2] == ("meta", CARDS):
            sound = False
        else:
            sound &= None not in path[:-1] and len(path) <= MAX_DEPTH + 2
            sound &= not self.value or (path[-1] is not None and _is_leaf(self.value))
        if not sound:
            raise Malformed("a write to a document is out of shape")

    @property
    def rank(self) -> tuple[int, bytes, bytes]:
        return self.clock, self.author, self.id

    @property
    def writer(self) -> bytes:
        return self.author + self.node

    @property
    def size(self) -> int:
        return size_of(self.path, self.value)


@frozen
class _Sweep:
    seen: dict[bytes, int] = field(factory=dict)  # the last clock of each writer
    kept: frozenset[bytes] = frozenset()

    def removes(self, write: Write) -> bool:
        is_seen = write.clock <= self.seen.get(write.writer, 0)
        return is_seen and write.id[:_SHORT_ID] not in self.kept


@define
class _Branch:
    write: Write | None = None
    children: dict[str | None, _Branch] = field(factory=dict)

    def writes(self) -> Iterator[Write]:
        if self.write:
            yield self.write
        for child in self.children.values():
            yield from child.writes()

    @property
    def exists(self) -> bool:
        return bool(self.children or (self.write and self.write.value))

    def value(self) -> Any:
        if not self.children:
            return json.loads(self.write.value) if self.write and self.write.value else None
        names = sorted(name for name, child in self.children.items() if child.exists)  # type: ignore[type-var]
        return {name: self.children[name].value() for name in names}

    def essential(self) -> list[Write]:
        """The fewest writes that give the same value. One deletion keeps an empty object there."""
        if not self.children:
            return [self.write] if self.write else []
        children = [child for child in self.children.values() if child.exists]
        children = children or [next(iter(self.children.values()))]
        return [write for child in children for write in child.essential()]


@define
class Changes:
    """What the store must do to match the documents."""

    added: dict[bytes, Write] = field(factory=dict)
    removed: set[bytes] = field(factory=set)
    replaced: list[tuple[Write, Write]] = field(
        factory=list
    )  # a value, and another key's in its place
    swept_values: bool = False  # values went whose own deletions never reached us


class Documents:
    def __init__(self, gossip: bytes, node: bytes, stored: list[Write]) -> None:
        self.gossip, self._node = gossip, node
        self.writes: dict[bytes, Write] = {}
        self._root = _Branch()
        self._last_sweep: Write | None = None
        self._sweep = _Sweep()
        self._used = Counter[bytes]()
        self._clock = self._total = self._deletions = 0
        self._changes = Changes()
        for write in stored:
            self._apply(write)
        self._changes = Changes()

    def value(self, name: str) -> Json:
        """Keys are in order, so equal documents are equal as bytes."""
        found: Json = self._root.children[name].value() if name in self._root.children else {}
        return found

    def merge(self, by: Identity, name: str, patch: Json, now: float) -> None:
        """Our own merge. It is refused whole or made whole."""
        leaves = patches.leaves(name, patch)
        if self._deletions > _SWEEP_AFTER + len(self.writes) // 4:
            self._write(by, now, (), self._swept())
        masked = [write for path, _ in leaves for write in self.beneath(path)]
        if reason := self._excess(by.key, sum(size_of(*leaf) for leaf in leaves), masked, 1):
            raise Refusal(f"{reason}; merge null over keys that are no longer needed")
        for path, value in leaves:
            self._write(by, now, path, value)

    def handle_write(self, write: Write, now: float) -> None:
        """Another's write, once it is verified."""
        # No honest count gets near this ceiling, and it rises: so there is always a later clock.
        if write.clock > 2**32 + max(now, 0) * 1000:
            raise Deferred("the write's clock is too far ahead")
        if write.path and not self._is_masked(write):
            masked = [old for old in self.beneath(write.path) if old.rank < write.rank]
            if reason := self._excess(write.author, write.size, masked, SLACK):
                raise Deferred(reason)
        self._apply(write)

    def poll_changes(self) -> Changes:
        changes, self._changes = self._changes, Changes()
        return changes

    def _write(self, by: Identity, now: float, path: Path, value: bytes) -> None:
        clock, time = self._clock + 1, int(now * 1000)
        self._apply(Write.sign(by, self.gossip, self._node, clock, time, path, value))

    def _excess(self, author: bytes, size: int, masked: list[Write], slack: int) -> str | None:
        growth = size - sum(write.size for write in masked)
        if growth <= 0:
            return None
        if self._total + growth > slack * MAX_TOTAL:
            return f"the documents are full: the limit is {MAX_TOTAL >> 20} MiB"
        own = size - sum(write.size for write in masked if write.author == author)
        if self._used[author] + own > slack * MAX_BY_KEY:
            return f"one member's share of the documents is {MAX_BY_KEY >> 20} MiB"
        return None

    def _trail(self, path: Path) -> list[_Branch]:
        """The branches from the root towards a path, as far as they exist."""
        trail = [self._root]
        for name in path:
            if name not in trail[-1].children:
                break
            trail.append(trail[-1].children[name])
        return trail

    def beneath(self, path: Path) -> list[Write]:
        trail = self._trail(path)
        return list(trail[-1].writes()) if len(trail) > len(path) else []

    def _is_masked(self, write: Write) -> bool:
        above = (branch.write for branch in self._trail(write.path))
        return self._sweep.removes(write) or any(w and w.rank >= write.rank for w in above)

    def _apply(self, write: Write) -> None:
        self._clock = max(self._clock, write.clock)
        if not write.path:
            self._apply_sweep(write)
        elif not self._is_masked(write):
            for old in self.beneath(write.path):
                if old.rank < write.rank:
                    self._remove(old)
                    if old.author != write.author and old.value not in (b"", write.value):
                        self._changes.replaced.append((old, write))
            branch = self._root
            for name in write.path:
                branch = branch.children.setdefault(name, _Branch())
            branch.write = self.writes[write.id] = self._changes.added[write.id] = write
            self._used[write.author] += write.size
            self._total += write.size
            self._deletions += not write.value

    def _apply_sweep(self, write: Write) -> None:
        if self._last_sweep:
            if self._last_sweep.rank >= write.rank:
                return
            self._forget(self._last_sweep)
        self._last_sweep = self.writes[write.id] = self._changes.added[write.id] = write
        claimed = codec.decode(_Sweep, write.value)
        # A sweep that reached past its own clock would swallow writes that are yet to be made.
        seen = {writer: min(clock, write.clock) for writer, clock in claimed.seen.items()}
        self._sweep = _Sweep(seen, claimed.kept)
        for old in list(filter(self._sweep.removes, self._root.writes())):
            self._changes.swept_values |= bool(old.value) and len(self.beneath(old.path)) == 1
            self._remove(old)
        self._deletions = 0

    def _swept(self) -> bytes:
        seen = Counter(self._sweep.seen)
        for write in self._root.writes():
            seen[write.writer] = max(seen[write.writer], write.clock)
        kept = frozenset(write.id[:_SHORT_ID] for write in self._root.essential())
        return codec.encode({"seen": dict(seen.most_common(_MAX_WRITERS)), "kept": sorted(kept)})

    def _remove(self, write: Write) -> None:
        trail = self._trail(write.path)
        trail[-1].write = None
        for name in reversed(write.path):
            branch = trail.pop()
            if not branch.write and not branch.children:
                del trail[-1].children[name]
        self._total -= write.size
        self._used[write.author] -= write.size
        if not self._used[write.author]:
            del self._used[write.author]
        self._forget(write)

    def _forget(self, write: Write) -> None:
        del self.writes[write.id]
        self._changes.added.pop(write.id, None)
        self._changes.removed.add(write.id)


def id_of(signed: bytes) -> bytes:
    return digest(signed, 16)


def merged(target: Any, patch: Any) -> Any:
    """RFC 7386, for a value with only one writer."""
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    both = target | {name: merged(target.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in both.items() if patch.get(name, True) is not None}


def patch_of(writes: list[Write]) -> Json:
    """One merge patch that says what some writes did, under the names of their documents."""
    patch: Json = {}
    for write in sorted(writes, key=lambda write: write.rank):
        at: Any = patch
        for name in write.path[:-1]:
            if not isinstance(at.get(name), dict):
                at[name] = {}
            at = at[name]
        if write.path[-1] is not None:
            at[write.path[-1]] = json.loads(write.value or b"null")
    return patch


def _is_leaf(text: bytes) -> bool:
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        return False
    check_value(value)
    return value is not None and not isinstance(value, dict) and dump(value) == text

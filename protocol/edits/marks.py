"""Comparing changes to a file. Hooks import this, so it imports nothing slow.

git finds two changes in conflict when they touch the same gap between lines of their base, unless
they are the same change. A change's marks name each gap that it touches, by a hash of the lines on
either side, and map it to a hash of the lines changed there. So two machines can compare changes
without sending any text, and mostly even when their bases differ elsewhere.
"""

from collections import Counter
from zlib import crc32
lazy from collections.abc import Mapping
lazy from difflib import SequenceMatcher

MAX_MARKS = 64
_WHOLE = "whole"  # the one mark of a deletion, and of a change that is binary or too large
_MAX_SIZE = 256 << 10


def of(base: bytes, changed: bytes | None) -> dict[str, str]:
    """`changed` is None if the file was deleted."""
    whole = {_WHOLE: "deleted" if changed is None else _hash(changed)}
    if changed is None or len(base + changed) > 2 * _MAX_SIZE or b"\0" in base + changed:
        return whole
    old, new = base.splitlines(), changed.splitlines()
    seen, gaps = Counter[bytes](), []
    for pair in map(b"\n".join, zip([b"\0", *old], [*old, b"\0"], strict=True)):
        seen[pair] += 1
        gaps.append(_hash(b"%d %s" % (seen[pair], pair)))
    marks = {
        gap: _hash(b"\n".join([*old[start:end], b"\0", *new[first:last]]))
        for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
        for gap in gaps[start : end + 1]
    }
    return marks if len(marks) <= MAX_MARKS else whole


def conflict(one: Mapping[str, str], other: Mapping[str, str]) -> bool:
    if _WHOLE in one or _WHOLE in other:
        return one != other
    return any(one[gap] != other[gap] for gap in one.keys() & other.keys())


def is_exact(marks: Mapping[str, str]) -> bool:
    return marks.get(_WHOLE, "deleted") == "deleted"


def survives(base: bytes, edited: bytes, now: bytes) -> bool:
    """Whether a file still holds most of an edit. Spacing is ignored, for formatters' sake."""
    old, new, present = (
        Counter(b"".join(line.split()) for line in text.splitlines())
        for text in (base, edited, now)
    )
    for lines in old, new, present:
        del lines[b""]
    if added := new - old:
        return 2 * (added & (present - old)).total() > added.total()
    if removed := old - new:
        return 2 * (removed & (old - present)).total() > removed.total()
    return now != base


def _hash(data: bytes) -> str:
    return f"{crc32(data):08x}"

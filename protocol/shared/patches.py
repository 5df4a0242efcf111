"""Merge patches and their limits. It imports little, so that a command can check a patch too."""

import json
from collections.abc import Iterator
lazy from typing import Any

from gossip.protocol.errors import Malformed, Refusal

MAX_DEPTH = 32
MAX_VALUE = 2 << 20  # half of a link's largest message
MAX_BY_KEY, MAX_TOTAL = 8 << 20, 12 << 20
SLACK = 2  # merges that each fitted where they were made may pass the limits together
_OVERHEAD = 150  # a write's key, signature and framing

# The document's name, then keys. An empty object is written as the deletion of its key `None`.
type Path = tuple[str | None, ...]


def leaves(name: str, patch: dict[str, Any]) -> list[tuple[Path, bytes]]:
    """The writes that a patch needs. One that no document could hold is refused part way."""
    check_value(patch)
    found, total = [], 0
    for leaf in _leaves((name,), patch) if patch else ():
        if (size := size_of(*leaf)) > MAX_VALUE:
            raise Refusal(f"a value is over {MAX_VALUE >> 20} MiB; send it as a file")
        if (total := total + size) > SLACK * MAX_TOTAL:
            raise Refusal(
                f"the merge is too large: the documents hold {MAX_TOTAL >> 20} MiB, and each value "
                f"counts for {_OVERHEAD} bytes more than its text; send it as a file"
            )
        found.append(leaf)
    return found


def dump(value: object) -> bytes:
    return json.dumps(
        value, ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":")
    ).encode()


def check_value(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [
            item
            for each in level
            if isinstance(each, (dict, list))
            for item in (each.values() if isinstance(each, dict) else each)
        ]
    if level:
        raise Malformed(f"the JSON is nested more than {MAX_DEPTH} deep")
    try:
        dump(value)
    except TypeError as error:  # from a script
        raise Malformed(f"that is not JSON: {error}") from None
    except ValueError:
        raise Malformed("the JSON holds a number that is not finite, or broken Unicode") from None


def _leaves(path: Path, patch: object) -> Iterator[tuple[Path, bytes]]:
    if not isinstance(patch, dict):
        yield path, b"" if patch is None else dump(patch)
    elif not patch:
        yield (*path, None), b""
    else:
        for name in sorted(patch):
            yield from _leaves((*path, name), patch[name])


def size_of(path: Path, value: bytes) -> int:
    return _OVERHEAD + len(value) + sum([len(str(name or "").encode()) + 1 for name in path])

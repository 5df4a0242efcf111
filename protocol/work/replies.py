"""Finding the JSON in a model's reply, among prose and code fences."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

MAX_REPLY = 1 << 20
_MAX_STARTS = 200  # each false start may scan the rest of the reply
_START = re.compile(r'\{\s*"|\[\s*[{\]]')


def json_in(reply: str) -> list[Any]:
    """The outermost objects and lists of objects, last first: a conclusion follows its drafts."""
    return list(islice(_values(reply[:MAX_REPLY]), _MAX_STARTS))[::-1]


def _values(reply: str) -> Iterator[Any]:
    decoder, at, misses = json.JSONDecoder(strict=False), 0, 0
    while misses < _MAX_STARTS and (start := _START.search(reply, at)):
        try:
            value, at = decoder.raw_decode(reply, start.start())
        except (ValueError, RecursionError) as error:
            # Go on from the fault, or a piece of a broken value would pass for the whole.
            at, misses = max(getattr(error, "pos", 0), start.start() + 1), misses + 1
        else:
            yield value
